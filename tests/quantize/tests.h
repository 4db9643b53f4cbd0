#pragma once

void add_rewrite_tests (void);
void add_picker_tests (void);
void add_command_tests (void);

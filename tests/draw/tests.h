#pragma once

void add_clutter_tests (void);
void add_reading_tests (void);

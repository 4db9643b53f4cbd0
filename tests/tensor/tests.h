#pragma once

void add_scalar_tests (void);
void add_type_tests (void);
void add_fill_tests (void);
void add_summary_tests (void);
void add_file_tests (void);
void add_input_tests (void);
void add_packed_tests (void);

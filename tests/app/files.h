#pragma once

#include "support.h"

/* Asserts that @run ended with @status, and that its report's first diagnostic holds @part. */
void assert_refusal (const FbTestRun *run, int status, const char *part);

void add_check_tests (void);
void add_compatibility_tests (void);
void add_limit_tests (void);
void add_number_tests (void);
void add_ordinary_file_tests (void);

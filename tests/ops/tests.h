#pragma once

#include <json-glib/json-glib.h>

void add_value_tests (JsonArray *cases);
void add_gradient_tests (JsonArray *cases);
void add_declaration_tests (void);
void add_type_tests (void);
void add_error_tests (void);
void add_example_tests (void);

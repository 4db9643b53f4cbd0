#pragma once

#include <json-glib/json-glib.h>

void add_value_tests (JsonArray *cases);

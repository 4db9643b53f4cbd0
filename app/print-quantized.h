/* The report of `quantize`, for the terminal. */
#pragma once

#include <json-glib/json-glib.h>

void fb_print_quantized (JsonObject *report);

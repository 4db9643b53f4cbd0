#pragma once

void add_clutter_tests (void);

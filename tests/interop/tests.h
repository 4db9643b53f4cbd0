#pragma once

void fb_add_import_tests (void);
void fb_add_import_rule_tests (void);
void fb_add_import_log_tests (void);
void fb_add_export_tests (void);

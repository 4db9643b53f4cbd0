#pragma once

#include <adwaita.h>

/* The editor. Each start is a process of its own, so that its workers get the environment of the
 * shell that started it: its GPUs, its libraries and its working directory. */
#define FB_TYPE_APPLICATION (fb_application_get_type ())
G_DECLARE_FINAL_TYPE (FbApplication, fb_application, FB, APPLICATION, AdwApplication)

FbApplication *fb_application_new (void);

/* The embedded files that kernel source may include. */
#pragma once

#include <glib.h>

typedef struct {
  GPtrArray *names, *texts;
} FbHeaders;

FbHeaders fb_headers_list (void);
void fb_headers_clear (FbHeaders *headers);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (FbHeaders, fb_headers_clear)

/* The small heat maps on inputs and outputs, fetched one at a time as the canvas asks for them. */
#pragma once

#include "run/runner.h"

typedef struct _FbThumbnails FbThumbnails;

/* Emits the "thumbnail" signal of @runner, which owns it. */
FbThumbnails *fb_thumbnails_new (FbRunner *runner);
void fb_thumbnails_free (FbThumbnails *self);
GdkTexture *fb_thumbnails_get (FbThumbnails *self, const char *id);
/* There are new results. */
void fb_thumbnails_refresh (FbThumbnails *self);

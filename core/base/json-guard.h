/* The check that text passes before json-glib's parser sees it. Private to core/base. */
#pragma once

#include "base/json.h"

/* Whether @text is strict JSON, within the limits, that json-glib reads rightly. It builds nothing,
 * so a refusal is quick and takes little memory. @listing may be NULL. */
gboolean fb_json_guard (const char *text, gsize length, const FbJsonListing *listing,
                        GError **error);

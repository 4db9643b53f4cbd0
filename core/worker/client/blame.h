/* Which candidates are to blame when workers die. */
#pragma once

#include <json-glib/json-glib.h>

typedef struct _FbBlame FbBlame;

FbBlame *fb_blame_new (void);
void fb_blame_free (FbBlame *blame);

void fb_blame_note_trial (FbBlame *blame, const char *trial, gboolean open);
/* The worker has died. If by its own fault, the open trials become suspects, or one that was a
 * suspect and open alone is banned. Returns whether the next worker will know more. */
gboolean fb_blame_note_death (FbBlame *blame, gboolean own_fault);
/* A new object with "suspects" and "banned". */
JsonObject *fb_blame_to_json (FbBlame *blame);

/* What passes between a client and its worker.
 *
 * The worker first writes one line, FB_GREETING and its version, whose form no release may change.
 * All else is frames: four bytes of magic; the lengths of the head, in 4 bytes, and of the payload,
 * in 8, both little-endian; the head, a JSON object with a "type"; and the payload.
 *
 * From the client:
 *   open     {device, suspects, banned}     first, and once; answered by ready or failed
 *   job      {job, ...FbJob, files}         with the graph's text; forget {job} drops it
 *   run      {job}                          supersedes the run in flight, as cancel does
 *   hold     {handle, kind, ...}            says how a tensor is made; release {handle} drops it
 *   ask      {id, what, ...}                answered by answer; skip {id} withdraws it
 *   offer    {file, size}                   answered by have; then chunk {file, offset, size}
 * From the worker:
 *   ready    {device, pid}                  failed {error}
 *   report   {job, final, report, error}    progress {job, text, done, total}
 *   answer   {id, error, ...}               have {size}, the bytes of that file which it has
 *   trial    {name, open}                   pulse, at every tick
 */
#pragma once

#include "base/diagnostic.h"
#include "tensor/type.h"

#include <gio/gio.h>
#include <json-glib/json-glib.h>

#define FB_GREETING "fuseboard-worker "
#define FB_PROTOCOL FB_VERSION " protocol 1"

/* How a worker that cannot go on says why. The first two blame its open trials. */
typedef enum {
  FB_EXIT_DEVICE_LOST = 70,
  FB_EXIT_HUNG = 71,
  FB_EXIT_UNCANCELLED = 72,
  FB_EXIT_NONSENSE = 73,
} FbWorkerExit;

/* Waits count in ticks and not by the clock, so that a suspended machine sets off none of them. */
#define FB_TICKS_TO_HANG 120
#define FB_TICKS_OF_SILENCE 30
#define FB_TICKS_TO_CANCEL 10
/* 1000, unless FUSEBOARD_PATIENCE gives other seconds for FB_TICKS_TO_HANG. */
guint fb_tick_milliseconds (void);

typedef struct {
  JsonObject *head;
  const char *type;
  GBytes *payload; /* never NULL */
} FbMessage;

void fb_message_free (FbMessage *message);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbMessage, fb_message_free)

/* Blocks. Fails with G_IO_ERROR_CLOSED at the end of @in, and with FB_ERROR_INVALID on anything
 * that is no frame. Sets @heard, unless NULL, whenever bytes arrive. */
FbMessage *fb_message_read (GInputStream *in, gint *heard, GCancellable *cancellable,
                            GError **error);
/* Blocks. Sets the "type" of @head. @payload may be NULL. */
gboolean fb_message_write (GOutputStream *out, const char *type, JsonObject *head, GBytes *payload,
                           GCancellable *cancellable, GError **error);

/* Both ends are one version, so plain structs of 64-bit fields travel as they lie in memory. */
G_STATIC_ASSERT (G_BYTE_ORDER == G_LITTLE_ENDIAN);
gboolean fb_payload_read (GBytes *payload, gpointer to, gsize size, GError **error);

JsonNode *fb_error_to_json (const GError *error);
/* Sets @error and returns FALSE if @head has an "error". */
gboolean fb_head_check (JsonObject *head, GError **error);
/* Reads what fb_type_to_json wrote, and fails unless a tensor can have that type. */
gboolean fb_type_from_json (JsonObject *object, FbType *type, GError **error);
/* The report of a run that failed with @error. */
JsonObject *fb_report_new_failed (const GError *error);

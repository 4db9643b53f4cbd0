#include "worker/server/held.h"

#include "base/error.h"
#include "cpu/cpu.h"
#include "tensor/file.h"
#include "worker/protocol/lock.h"
#include "worker/server/difference.h"
#include "worker/server/execute.h"
#include "worker/server/store.h"
#include "worker/server/widen.h"

struct _FbHeld {
  FbScheduler *scheduler;
  FbMessage *recipe;
  const char *kind, *wire;
  FbWork *work;
  FbHeld *found, *expected;

  GMutex making; /* held for long */
  GMutex lock;   /* of the next two */
  FbTensor *tensor;
  FbBackend *owner;
};

FbHeld *
fb_held_new (FbScheduler *scheduler, FbMessage *message, FbWork *work, FbHeld *found,
             FbHeld *expected)
{
  FbHeld *held = g_atomic_rc_box_new0 (FbHeld);

  *held = (FbHeld){
    .scheduler = scheduler,
    .recipe = message,
    .kind = fb_json_get_string (message->head, "kind", ""),
    .wire = fb_json_get_string (message->head, "wire", ""),
    .work = work ? fb_work_ref (work) : NULL,
    .found = found ? fb_held_ref (found) : NULL,
    .expected = expected ? fb_held_ref (expected) : NULL,
  };
  g_mutex_init (&held->making);
  g_mutex_init (&held->lock);
  if (work && g_str_equal (held->kind, "wire")
      && (held->tensor = fb_scheduler_peek (scheduler, work, held->wire)))
    held->owner = fb_scheduler_get_backend (scheduler);
  return held;
}

FbHeld *
fb_held_ref (FbHeld *held)
{
  return g_atomic_rc_box_acquire (held);
}

static void
held_clear (FbHeld *held)
{
  fb_message_free (held->recipe);
  g_clear_pointer (&held->work, fb_work_unref);
  g_clear_pointer (&held->found, fb_held_unref);
  g_clear_pointer (&held->expected, fb_held_unref);
  g_clear_pointer (&held->tensor, fb_tensor_free);
  g_mutex_clear (&held->making);
  g_mutex_clear (&held->lock);
}

void
fb_held_unref (FbHeld *held)
{
  g_atomic_rc_box_release_full (held, (GDestroyNotify)held_clear);
}

static FbTensor *
peek (FbHeld *held, FbBackend **owner)
{
  FB_LOCK (&held->lock);

  *owner = held->owner;
  return held->tensor ? fb_tensor_share (held->tensor) : NULL;
}

/* Takes @tensor. */
static void
keep (FbHeld *held, FbTensor *tensor, FbBackend *owner)
{
  FB_LOCK (&held->lock);

  g_clear_pointer (&held->tensor, fb_tensor_free);
  held->tensor = tensor;
  held->owner = owner;
}

static gboolean
is_idle (const FbHeld *held)
{
  return fb_json_get_bool (held->recipe->head, "idle", FALSE);
}

FbLane
fb_held_get_lane (FbHeld *held)
{
  FB_LOCK (&held->lock);
  return held->tensor ? FB_LANE_READY : is_idle (held) ? FB_LANE_IDLE : FB_LANE_SOON;
}

const char *
fb_held_get_wire (FbHeld *held, GCancellable *cancellable, FbAsker *asker)
{
  *asker = (FbAsker){ held->scheduler, held->work, is_idle (held), cancellable };
  return held->work && *held->wire ? held->wire : NULL;
}

FbTensor *
fb_tensor_fetch (const FbTensor *tensor, FbBackend *owner, GError **error)
{
  FbType type = fb_type (tensor->type.dtype, tensor->type.rank, tensor->type.shape);

  if (owner)
    return owner->download (owner, tensor, error);
  return fb_type_equal (&type, &tensor->type) && !tensor->first
           ? fb_tensor_view (tensor, &type, 0)
           : fb_tensor_convert (tensor, &type, error);
}

static FbTensor *
make_reference (FbHeld *held, GCancellable *cancellable, GError **error)
{
  g_autoptr (FbProgram) program =
    fb_work_expand (held->work, (const char *const[]){ held->wire, NULL }, error);
  g_autoptr (GPtrArray) tensors = NULL;

  if (!program)
    return NULL;
  if (fb_json_get_bool (held->recipe->head, "unquantised", FALSE))
    fb_drop_quantisation (program);
  tensors = fb_cpu_run (program, FB_CPU_WIDE, cancellable, error);
  return tensors ? fb_tensor_share (tensors->pdata[0]) : NULL;
}

static FbTensor *
load_file (JsonObject *recipe, GError **error)
{
  g_autofree char *path = fb_store_resolve (fb_json_get_object (recipe, "files"),
                                            fb_json_get_string (recipe, "path", ""), error);
  return path ? fb_tensor_file_load (path, fb_json_get_string (recipe, "key", NULL), error) : NULL;
}

static FbTensor *
make_error (FbHeld *held, GCancellable *cancellable, GError **error)
{
  gint64 measure = fb_json_get_int (held->recipe->head, "measure", 0);
  g_autoptr (FbTensor) found = fb_held_download (held->found, cancellable, error);
  g_autoptr (FbTensor) expected =
    found ? fb_held_download (held->expected, cancellable, error) : NULL;

  return expected ? fb_difference_map (found, expected,
                                       (FbMeasure)CLAMP (measure, 0, FB_N_MEASURES - 1), error)
                  : NULL;
}

static FbTensor *
make (FbHeld *held, GCancellable *cancellable, gboolean *on_device, GError **error)
{
  JsonObject *recipe = held->recipe->head;
  FbAsker asker;

  if (g_str_equal (held->kind, "file"))
    return load_file (recipe, error);
  if (g_str_equal (held->kind, "error") && held->found && held->expected)
    return make_error (held, cancellable, error);
  if (!held->work) {
    fb_fail (error, FB_ERROR_INVALID, "Nothing has been run yet.");
    return NULL;
  }
  if (g_str_equal (held->kind, "reference"))
    return make_reference (held, cancellable, error);

  *on_device = TRUE;
  fb_held_get_wire (held, cancellable, &asker);
  if (g_str_equal (held->kind, "candidate"))
    return fb_scheduler_reproduce (&asker, fb_json_get_string (recipe, "group", ""),
                                   fb_json_get_string (recipe, "candidate", ""),
                                   fb_json_get_bool (recipe, "reference", FALSE), error);
  return fb_scheduler_get_wire (&asker, held->wire, error);
}

FbTensor *
fb_held_get (FbHeld *held, GCancellable *cancellable, FbBackend **owner, GError **error)
{
  FB_LOCK (&held->making);
  FbTensor *tensor = peek (held, owner);
  gboolean on_device = FALSE;

  if (!tensor && (tensor = make (held, cancellable, &on_device, error))) {
    *owner = on_device ? fb_scheduler_get_backend (held->scheduler) : NULL;
    keep (held, fb_tensor_share (tensor), *owner);
  }
  return tensor;
}

FbTensor *
fb_held_download (FbHeld *held, GCancellable *cancellable, GError **error)
{
  FbBackend *owner = NULL;
  g_autoptr (FbTensor) tensor = fb_held_get (held, cancellable, &owner, error);

  return tensor ? fb_tensor_fetch (tensor, owner, error) : NULL;
}

gboolean
fb_held_evict (FbHeld *held)
{
  FbBackend *owner = NULL;
  g_autoptr (FbTensor) tensor = peek (held, &owner);
  FbTensor *copy = tensor && owner ? fb_tensor_fetch (tensor, owner, NULL) : NULL;

  if (copy)
    keep (held, copy, NULL);
  return copy != NULL;
}

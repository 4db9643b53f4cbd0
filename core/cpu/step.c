#include "cpu/step.h"

#include "base/error.h"
#include "base/text.h"

/* Less than this is not worth asking the kernel about. */
#define PETTY_BYTES ((gint64)64 << 20)

/* The number after @key in a file of /proc or /sys, or 0. */
static gint64
read_figure (const char *path, const char *key)
{
  g_autofree char *text = NULL;
  const char *found = g_file_get_contents (path, &text, NULL, NULL) ? strstr (text, key) : NULL;

  return found ? g_ascii_strtoll (found + strlen (key), NULL, 10) : 0;
}

gint64
fb_host_memory (gint64 *available)
{
  gint64 total = read_figure ("/proc/meminfo", "MemTotal:") * 1024;
  gint64 container = read_figure ("/sys/fs/cgroup/memory.max", "");

  *available = total ? read_figure ("/proc/meminfo", "MemAvailable:") * 1024 : G_MAXINT64;
  if (container > 0) {
    total = MIN (total, container);
    *available = MIN (*available, container - read_figure ("/sys/fs/cgroup/memory.stat", "anon "));
  }
  return total;
}

gboolean
fb_step_claim (FbStep *step, gint64 bytes)
{
  if (step->error)
    return FALSE;
  step->claimed += bytes;
  if (step->claimed < PETTY_BYTES)
    return TRUE;
  if (!step->available)
    fb_host_memory (&step->available);
  if (step->claimed <= step->available)
    return TRUE;

  g_autofree char *needed = fb_format_bytes ((double)step->claimed);
  g_autofree char *left = fb_format_bytes ((double)MAX (step->available, 0));
  return fb_fail (&step->error, FB_ERROR_NO_MEMORY,
                  "needs %s of memory, but the host has %s left. Make the tensors smaller.", needed,
                  left);
}

FbTensor *
fb_step_scratch (FbStep *step, const FbType *type)
{
  FbTensor *tensor =
    fb_step_claim (step, fb_type_span (type)) ? fb_tensor_new (type, &step->error) : NULL;

  if (!step->scratch)
    step->scratch = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tensor_free);
  if (tensor)
    g_ptr_array_add (step->scratch, tensor);
  return tensor;
}

static FbType
retyped (const FbTensor *tensor, FbDtype dtype, FbLayout layout)
{
  FbType type = tensor->type;

  type.dtype = dtype;
  fb_type_set_layout (&type, layout);
  return type;
}

const FbTensor *
fb_step_stage (FbStep *step, const FbTensor *tensor, FbDtype dtype, FbLayout layout)
{
  FbType type = retyped (tensor, dtype, layout);

  if (fb_type_equal (&type, &tensor->type))
    return tensor;

  FbTensor *copy = fb_step_scratch (step, &type);
  if (copy)
    fb_step_copy (step, copy, tensor);
  return copy;
}

FbTensor *
fb_step_draft (FbStep *step, int slot, FbDtype dtype, FbLayout layout)
{
  if (!step->out[slot])
    return NULL;

  FbType type = retyped (step->out[slot], dtype, layout);
  if (fb_type_equal (&type, &step->out[slot]->type))
    return step->out[slot];
  return step->drafts[slot] = fb_step_scratch (step, &type);
}

gboolean
fb_step_stopped (const FbStep *step)
{
  return step->error || g_cancellable_is_cancelled (step->cancellable);
}

void
fb_step_finish (FbStep *step)
{
  for (int slot = 0; slot < step->prim->n_outputs; slot++)
    if (step->drafts[slot])
      fb_step_copy (step, step->out[slot], step->drafts[slot]);
  g_clear_pointer (&step->scratch, g_ptr_array_unref);
}

void
fb_cpu_load (void *to, FbDtype compute, const FbTensor *tensor, gint64 offset, gint64 stride,
             gint64 count)
{
  offset += tensor->first;
  if (compute == FB_F32)
    fb_row_load_f32 (to, tensor->data, offset, stride, count, tensor->type.dtype);
  else if (compute == FB_F64)
    fb_row_load_f64 (to, tensor->data, offset, stride, count, tensor->type.dtype);
  else
    fb_row_load_i64 (to, tensor->data, offset, stride, count, tensor->type.dtype);
}

void
fb_cpu_store (const FbTensor *tensor, gint64 offset, gint64 stride, gint64 count, const void *from,
              FbDtype compute)
{
  offset += tensor->first;
  if (compute == FB_F32)
    fb_row_store_f32 (tensor->data, from, offset, stride, count, tensor->type.dtype);
  else if (compute == FB_F64)
    fb_row_store_f64 (tensor->data, from, offset, stride, count, tensor->type.dtype);
  else
    fb_row_store_i64 (tensor->data, from, offset, stride, count, tensor->type.dtype);
}

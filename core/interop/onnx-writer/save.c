/* Turns a draft into bytes, with its weights inside or as external data. */
#include "base/each.h"
#include "base/error.h"
#include "base/file.h"
#include "interop/onnx-writer/draft-private.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <unistd.h>

/* The first opset with Gelu, and the version of the format that came with it. */
#define OPSET 20
#define IR_VERSION 9
#define LOCATION_EXTERNAL 1

#define MAX_INLINE_BYTES ((gint64)64 << 20)
/* A weight of less than a page stays in the model. The others start on one, to be mapped. */
#define PAGE_BYTES 4096

gboolean
fb_onnx_draft_is_large (const FbOnnxDraft *self)
{
  double bytes = 0;

  FB_EACH (FbOnnxWeight, weight, self->weights)
    bytes += (double)fb_type_span (&weight->type);
  return bytes > MAX_INLINE_BYTES;
}

static FbTensor *
make_values (const FbOnnxWeight *weight, GError **error)
{
  FbType own = fb_type (weight->own_dtype, weight->type.rank, weight->type.shape);
  g_autoptr (FbTensor) values = fb_fill_make (&weight->fill, &own, error);

  if (!values)
    g_prefix_error (error, "%s: ", weight->message->name);
  else if (own.dtype != weight->type.dtype)
    return fb_tensor_convert (values, &weight->type, error);
  return g_steal_pointer (&values);
}

static gboolean
embed (FbOnnxDraft *self, const FbOnnxWeight *weight, GError **error)
{
  g_autoptr (FbTensor) values = make_values (weight, error);
  gsize size = fb_type_span (&weight->type);

  if (!values)
    return FALSE;
  weight->message->has_raw_data = TRUE;
  weight->message->raw_data =
    (ProtobufCBinaryData){ size, fb_onnx_draft_keep (self, g_memdup2 (values->data, size)) };
  return TRUE;
}

static GBytes *
serialize (const FbOnnxDraft *self)
{
  FbOnnxOpset opset = FB_ONNX_OPSET__INIT, *opsets[] = { &opset };
  FbOnnxGraph graph = FB_ONNX_GRAPH__INIT;
  FbOnnxModel model = FB_ONNX_MODEL__INIT;

  opset.has_version = TRUE;
  opset.version = OPSET;
  graph.name = self->title;
  graph.n_node = self->nodes->len;
  graph.node = (FbOnnxNode **)self->nodes->pdata;
  graph.n_initializer = self->initializers->len;
  graph.initializer = (FbOnnxTensor **)self->initializers->pdata;
  graph.n_input = self->inputs->len;
  graph.input = (FbOnnxValueInfo **)self->inputs->pdata;
  graph.n_output = self->outputs->len;
  graph.output = (FbOnnxValueInfo **)self->outputs->pdata;
  model.has_ir_version = TRUE;
  model.ir_version = IR_VERSION;
  model.producer_name = (char *)"Fuseboard";
  model.graph = &graph;
  model.n_opset_import = G_N_ELEMENTS (opsets);
  model.opset_import = opsets;

  guint8 *bytes = g_malloc (fb_onnx_model__get_packed_size (&model));
  return g_bytes_new_take (bytes, fb_onnx_model__pack (&model, bytes));
}

GBytes *
fb_onnx_draft_pack (FbOnnxDraft *self, GError **error)
{
  FB_EACH (FbOnnxWeight, weight, self->weights)
    if (!embed (self, weight, error))
      return NULL;
  return serialize (self);
}

/* Takes @value. */
static FbOnnxPair *
pair (FbOnnxDraft *self, const char *key, char *value)
{
  return FB_ONNX_MESSAGE (self, FbOnnxPair, fb_onnx_pair, .key = (char *)key,
                          .value = fb_onnx_draft_keep (self, value));
}

static void
refer (FbOnnxDraft *self, FbOnnxTensor *tensor, const char *path, gint64 offset, gint64 size)
{
  FbOnnxPair *pairs[] = {
    pair (self, "location", g_path_get_basename (path)),
    pair (self, "offset", g_strdup_printf ("%" G_GINT64_FORMAT, offset)),
    pair (self, "length", g_strdup_printf ("%" G_GINT64_FORMAT, size)),
  };

  tensor->has_data_location = TRUE;
  tensor->data_location = LOCATION_EXTERNAL;
  tensor->n_external_data = G_N_ELEMENTS (pairs);
  tensor->external_data = fb_onnx_draft_keep (self, g_memdup2 (pairs, sizeof pairs));
}

static gboolean
fail_to_write (const char *path, GError **error)
{
  const char *cause = g_strerror (errno);
  g_autofree char *name = g_filename_display_name (path);

  return fb_fail (error, FB_ERROR_INVALID, "%s cannot be written: %s.", name, cause);
}

/* @fd is of the file that will become @path. */
static gboolean
stream_weights (FbOnnxDraft *self, int fd, const char *path, GError **error)
{
  gint64 offset = 0;

  FB_EACH (FbOnnxWeight, weight, self->weights) {
    gint64 size = fb_type_span (&weight->type);

    if (size < PAGE_BYTES) {
      if (!embed (self, weight, error))
        return FALSE;
      continue;
    }

    g_autoptr (FbTensor) values = make_values (weight, error);
    if (!values)
      return FALSE;
    for (gint64 done = 0, step; done < size; done += step) {
      step = pwrite (fd, values->data + done, size - done, offset + done);
      if (step < 0)
        return fail_to_write (path, error);
    }
    refer (self, weight->message, path, offset, size);
    offset += (size + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
  }
  return g_fsync (fd) == 0 || fail_to_write (path, error);
}

static gboolean
write_model (const FbOnnxDraft *self, const char *path, GError **error)
{
  g_autoptr (GBytes) bytes = serialize (self);

  return fb_file_write (path, g_bytes_get_data (bytes, NULL), (gssize)g_bytes_get_size (bytes),
                        error);
}

GStrv
fb_onnx_draft_save (FbOnnxDraft *self, const char *path, GError **error)
{
  g_autofree char *data = g_strconcat (path, ".data", NULL);
  g_autofree char *partial = g_strconcat (data, ".XXXXXX", NULL);
  int fd = g_mkstemp_full (partial, O_WRONLY | O_CLOEXEC, 0666);

  if (fd < 0) {
    fail_to_write (data, error);
    return NULL;
  }

  gboolean ok = stream_weights (self, fd, data, error) && write_model (self, path, error)
                && (g_rename (partial, data) == 0 || fail_to_write (data, error));
  close (fd);
  if (!ok)
    g_unlink (partial);
  return ok ? g_strdupv ((char *[]){ (char *)path, data, NULL }) : NULL;
}

#include "base/each.h"
#include "interop/onnx-writer/draft-private.h"

#include <string.h>

enum { ATTRIBUTE_FLOAT = 1, ATTRIBUTE_INT = 2, ATTRIBUTE_STRING = 3, ATTRIBUTE_INTS = 7 };

#define MAX_OUTPUTS 2
#define MAX_ATTRIBUTES 6

FbDtype
fb_onnx_held_dtype (FbDtype dtype)
{
  return fb_dtype_is_storage (dtype) && fb_dtype_is_float (dtype) ? FB_F32
                                                                  : fb_dtype_unpacked (dtype);
}

int
fb_onnx_element_type (FbDtype dtype)
{
  switch (fb_onnx_held_dtype (dtype)) {
  case FB_F32:
    return 1;
  case FB_U8:
    return 2;
  case FB_I8:
    return 3;
  case FB_I32:
    return 6;
  case FB_I64:
    return 7;
  case FB_BOOL:
    return 9;
  case FB_F16:
    return 10;
  case FB_F64:
    return 11;
  case FB_BF16:
    return 16;
  case FB_F8E4M3:
    return 17;
  case FB_F8E5M2:
    return 19;
  case FB_F4E2M1:
  case FB_F8E8M0:
  case FB_I4:
  case FB_U4:
    break;
  }
  g_assert_not_reached ();
}

static void
weight_free (FbOnnxWeight *weight)
{
  fb_fill_clear (&weight->fill);
  g_free (weight);
}

FbOnnxDraft *
fb_onnx_draft_new (const char *title)
{
  FbOnnxDraft *self = g_new (FbOnnxDraft, 1);

  *self = (FbOnnxDraft){
    .title = g_strdup (title),
    .memory = g_ptr_array_new_with_free_func (g_free),
    .nodes = g_ptr_array_new (),
    .initializers = g_ptr_array_new (),
    .inputs = g_ptr_array_new (),
    .outputs = g_ptr_array_new (),
    .weights = g_ptr_array_new_with_free_func ((GDestroyNotify)weight_free),
    .names = g_hash_table_new (g_str_hash, g_str_equal),
    .renames = g_hash_table_new (g_str_hash, g_str_equal),
    .constants = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL),
  };
  return self;
}

void
fb_onnx_draft_free (FbOnnxDraft *self)
{
  g_hash_table_unref (self->constants);
  g_hash_table_unref (self->renames);
  g_hash_table_unref (self->names);
  g_ptr_array_unref (self->weights);
  g_ptr_array_unref (self->outputs);
  g_ptr_array_unref (self->inputs);
  g_ptr_array_unref (self->initializers);
  g_ptr_array_unref (self->nodes);
  g_ptr_array_unref (self->memory);
  g_free (self->title);
  g_free (self);
}

gpointer
fb_onnx_draft_keep (FbOnnxDraft *self, gpointer memory)
{
  g_ptr_array_add (self->memory, memory);
  return memory;
}

const char *
fb_onnx_draft_reserve (FbOnnxDraft *self, const char *wanted)
{
  char *name = g_strdup (wanted);

  for (int number = 2; g_hash_table_contains (self->names, name); number++) {
    g_free (name);
    name = g_strdup_printf ("%s_%d", wanted, number);
  }
  g_hash_table_add (self->names, name);
  return fb_onnx_draft_keep (self, name);
}

gboolean
fb_onnx_draft_rename (FbOnnxDraft *self, const char *value, const char *name)
{
  gpointer key, old;

  if (!g_hash_table_lookup_extended (self->renames, value, &key, &old) || old)
    return FALSE;
  g_hash_table_insert (self->renames, key, (gpointer)name);
  return TRUE;
}

static FbOnnxValueInfo *
describe (FbOnnxDraft *self, const char *name, const FbType *type)
{
  FbOnnxShape *shape =
    FB_ONNX_MESSAGE (self, FbOnnxShape, fb_onnx_shape, .n_dim = type->rank,
                     .dim = fb_onnx_draft_keep (self, g_new (FbOnnxDimension *, type->rank)));
  FbOnnxTensorType *tensor =
    FB_ONNX_MESSAGE (self, FbOnnxTensorType, fb_onnx_tensor_type, .has_elem_type = TRUE,
                     .elem_type = fb_onnx_element_type (type->dtype), .shape = shape);
  FbOnnxType *whole = FB_ONNX_MESSAGE (self, FbOnnxType, fb_onnx_type, .tensor_type = tensor);

  for (int axis = 0; axis < type->rank; axis++)
    shape->dim[axis] = FB_ONNX_MESSAGE (self, FbOnnxDimension, fb_onnx_dimension,
                                        .has_dim_value = TRUE, .dim_value = type->shape[axis]);
  return FB_ONNX_MESSAGE (self, FbOnnxValueInfo, fb_onnx_value_info, .name = (char *)name,
                          .type = whole);
}

void
fb_onnx_draft_add_input (FbOnnxDraft *self, const char *name, const FbType *type)
{
  g_ptr_array_add (self->inputs, describe (self, name, type));
}

void
fb_onnx_draft_add_output (FbOnnxDraft *self, const char *name, const FbType *type)
{
  g_ptr_array_add (self->outputs, describe (self, name, type));
}

static FbOnnxTensor *
add_initializer (FbOnnxDraft *self, const char *name, const FbType *type)
{
  FbOnnxTensor *tensor =
    FB_ONNX_MESSAGE (self, FbOnnxTensor, fb_onnx_tensor, .name = (char *)name, .n_dims = type->rank,
                     .dims = fb_onnx_draft_keep (self, g_memdup2 (type->shape, sizeof type->shape)),
                     .has_data_type = TRUE, .data_type = fb_onnx_element_type (type->dtype));

  g_ptr_array_add (self->initializers, tensor);
  return tensor;
}

void
fb_onnx_draft_add_weight (FbOnnxDraft *self, const char *name, const FbType *type,
                          const FbFill *fill)
{
  FbOnnxWeight *weight = g_new0 (FbOnnxWeight, 1);

  weight->message = add_initializer (self, name, type);
  weight->type = fb_type (fb_onnx_held_dtype (type->dtype), type->rank, type->shape);
  weight->own_dtype = type->dtype;
  fb_fill_copy (&weight->fill, fill);
  g_ptr_array_add (self->weights, weight);
}

const char *
fb_onnx_draft_add_constant (FbOnnxDraft *self, const FbType *type, const void *data)
{
  gsize size = fb_dtype_bytes (type->dtype, fb_type_count (type));
  g_autofree char *form = fb_type_format (type);
  g_autofree char *sum = g_compute_checksum_for_data (G_CHECKSUM_SHA256, data, size);
  g_autofree char *key = g_strconcat (form, sum, NULL);
  const char *name = g_hash_table_lookup (self->constants, key);

  if (name)
    return name;

  g_autofree char *wanted = g_strdup_printf ("constant_%u", g_hash_table_size (self->constants));
  FbOnnxTensor *tensor = add_initializer (self, fb_onnx_draft_reserve (self, wanted), type);
  tensor->has_raw_data = TRUE;
  tensor->raw_data =
    (ProtobufCBinaryData){ size, fb_onnx_draft_keep (self, g_memdup2 (data, size)) };
  g_hash_table_insert (self->constants, g_steal_pointer (&key), tensor->name);
  return tensor->name;
}

const char *
fb_onnx_draft_add_node (FbOnnxDraft *self, const char *scope, const char *op,
                        const char *const *inputs, gsize n_inputs)
{
  FbOnnxNode *node = FB_ONNX_MESSAGE (
    self, FbOnnxNode, fb_onnx_node, .op_type = (char *)op,
    .name = fb_onnx_draft_keep (self, g_strdup_printf ("%s/%s_%u", scope, op, self->nodes->len)),
    .n_input = n_inputs,
    .input = fb_onnx_draft_keep (self, g_memdup2 (inputs, n_inputs * sizeof (char *))),
    .output = fb_onnx_draft_keep (self, g_new (char *, MAX_OUTPUTS)),
    .attribute = fb_onnx_draft_keep (self, g_new (FbOnnxAttribute *, MAX_ATTRIBUTES)));

  g_ptr_array_add (self->nodes, node);
  return fb_onnx_draft_add_node_output (self);
}

const char *
fb_onnx_draft_add_node_output (FbOnnxDraft *self)
{
  FbOnnxNode *node = self->nodes->pdata[self->nodes->len - 1];
  char *name = (char *)fb_onnx_draft_reserve (self, node->name);

  g_assert (node->n_output < MAX_OUTPUTS);
  node->output[node->n_output++] = name;
  g_hash_table_insert (self->renames, name, NULL);
  return name;
}

static FbOnnxAttribute *
add_attribute (FbOnnxDraft *self, const char *name, int type)
{
  FbOnnxNode *node = self->nodes->pdata[self->nodes->len - 1];

  g_assert (node->n_attribute < MAX_ATTRIBUTES);
  node->attribute[node->n_attribute] = FB_ONNX_MESSAGE (
    self, FbOnnxAttribute, fb_onnx_attribute, .name = (char *)name, .has_type = TRUE, .type = type);
  return node->attribute[node->n_attribute++];
}

void
fb_onnx_draft_set_int (FbOnnxDraft *self, const char *name, gint64 value)
{
  FbOnnxAttribute *attribute = add_attribute (self, name, ATTRIBUTE_INT);

  attribute->has_i = TRUE;
  attribute->i = value;
}

void
fb_onnx_draft_set_ints (FbOnnxDraft *self, const char *name, const gint64 *values, int count)
{
  FbOnnxAttribute *attribute = add_attribute (self, name, ATTRIBUTE_INTS);

  attribute->n_ints = count;
  attribute->ints = fb_onnx_draft_keep (self, g_memdup2 (values, count * sizeof *values));
}

void
fb_onnx_draft_set_real (FbOnnxDraft *self, const char *name, double value)
{
  FbOnnxAttribute *attribute = add_attribute (self, name, ATTRIBUTE_FLOAT);

  attribute->has_f = TRUE;
  attribute->f = (float)value;
}

void
fb_onnx_draft_set_text (FbOnnxDraft *self, const char *name, const char *value)
{
  FbOnnxAttribute *attribute = add_attribute (self, name, ATTRIBUTE_STRING);

  attribute->has_s = TRUE;
  attribute->s =
    (ProtobufCBinaryData){ strlen (value), fb_onnx_draft_keep (self, g_strdup (value)) };
}

static void
apply_renames (const FbOnnxDraft *self, char **names, gsize count)
{
  for (gsize i = 0; i < count; i++) {
    char *name = g_hash_table_lookup (self->renames, names[i]);

    if (name)
      names[i] = name;
  }
}

void
fb_onnx_draft_finish (FbOnnxDraft *self)
{
  g_autoptr (GHashTable) needed = g_hash_table_new (g_str_hash, g_str_equal);

  FB_EACH (FbOnnxValueInfo, output, self->outputs)
    g_hash_table_add (needed, output->name);
  FB_EACH (FbOnnxWeight, weight, self->weights)
    g_hash_table_add (needed, weight->message->name);
  for (guint i = self->nodes->len; i-- > 0;) {
    FbOnnxNode *node = self->nodes->pdata[i];
    gboolean is_needed = FALSE;

    apply_renames (self, node->input, node->n_input);
    apply_renames (self, node->output, node->n_output);
    for (gsize slot = 0; slot < node->n_output; slot++)
      is_needed |= g_hash_table_contains (needed, node->output[slot]);
    for (gsize slot = 0; is_needed && slot < node->n_input; slot++)
      g_hash_table_add (needed, node->input[slot]);
    if (!is_needed)
      g_ptr_array_remove_index (self->nodes, i);
  }
  for (guint i = self->initializers->len; i-- > 0;)
    if (!g_hash_table_contains (needed, ((FbOnnxTensor *)self->initializers->pdata[i])->name))
      g_ptr_array_remove_index (self->initializers, i);
}

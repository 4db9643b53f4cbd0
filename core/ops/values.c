#include "ops/values.h"

static gboolean
measure_leaf (FbCall *call, const char *attr, JsonNode *json, FbDtype *dtype)
{
  g_autoptr (GError) error = NULL;
  GType written = json_node_get_value_type (json);
  gint64 whole = fb_json_as_int (json, 0);
  double real;

  if (written == G_TYPE_BOOLEAN)
    return TRUE;
  if (written == G_TYPE_INT64) {
    *dtype = fb_dtype_promote (*dtype, whole == (gint32)whole ? FB_I32 : FB_I64);
    return TRUE;
  }
  *dtype = FB_F32;
  return fb_expr_read_real (json, call->node->dims, &real, &error)
         || fb_refuse_value (call, attr, error);
}

static gboolean
measure (FbCall *call, const char *attr, JsonNode *json, int depth, FbType *type)
{
  JsonArray *list = fb_json_as_array (json);

  if (depth == type->rank && !list)
    return measure_leaf (call, attr, json, &type->dtype);
  if (depth == type->rank || fb_json_length (list) != type->shape[depth])
    return fb_refuse_attr (call, attr, "Give all the lists of a level the same length.",
                           "the lists are uneven: the first ones make the shape %s, which %s does "
                           "not fit.",
                           fb_say_shape (call, type), fb_keep (call, fb_json_excerpt (json)));
  FB_JSON_EACH (entry, list)
    if (!measure (call, attr, entry, depth + 1, type))
      return FALSE;
  return TRUE;
}

gboolean
fb_values_measure (FbCall *call, const char *attr, JsonNode *json, FbType *type)
{
  *type = (FbType){ FB_BOOL, .shape = { 1 } };
  for (JsonArray *list = fb_json_as_array (json); list;
       list = fb_json_as_array (fb_json_at (list, 0))) {
    if (fb_json_length (list) == 0)
      return fb_refuse_attr (call, attr, "Write at least one value.", "a list of values is empty.");
    if (type->rank == FB_MAX_RANK)
      return fb_refuse_attr (call, attr, "Nest them less deeply.",
                             "the values have more than %d axes.", FB_MAX_RANK);
    type->shape[type->rank++] = fb_json_length (list);
  }
  if (!measure (call, attr, json, 0, type))
    return FALSE;
  *type = fb_type (type->dtype, MAX (type->rank, 1), type->shape);
  return TRUE;
}

static void
load (const FbDims *dims, JsonNode *json, FbTensor *tensor, gint64 *position)
{
  if (JSON_NODE_HOLDS_ARRAY (json)) {
    FB_JSON_EACH (entry, fb_json_as_array (json))
      load (dims, entry, tensor, position);
    return;
  }

  gint64 whole = fb_json_as_int (json, fb_json_as_bool (json, FALSE));
  double real = (double)whole;
  if (json_node_get_value_type (json) != G_TYPE_BOOLEAN)
    fb_expr_read_real (json, dims, &real, NULL);
  if (tensor->type.dtype == FB_I64)
    ((gint64 *)tensor->data)[(*position)++] = whole;
  else
    ((double *)tensor->data)[(*position)++] = real;
}

FbTensor *
fb_values_load (FbCall *call, JsonNode *json, const FbType *type)
{
  FbType wide = fb_type (type->dtype == FB_F32 ? FB_F64 : FB_I64, type->rank, type->shape);
  g_autoptr (GError) error = NULL;
  FbTensor *tensor = fb_tensor_new (&wide, &error);
  gint64 position = 0;

  if (tensor)
    load (call->node->dims, json, tensor, &position);
  else
    fb_refuse (call, NULL, "%s.", error->message);
  return tensor;
}

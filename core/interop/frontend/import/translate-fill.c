#include "interop/frontend/import/translate.h"

#include <math.h>

#define MAX_LISTED_VALUES 262144

static JsonObject *
fill (const char *kind, const char *key, JsonNode *value)
{
  return fb_json_object ("kind", fb_json_string (kind), key, value, NULL);
}

static JsonObject *
steps_of (gint64 numerator, gint64 denominator)
{
  char *step = g_strdup_printf ("%" G_GINT64_FORMAT "/%" G_GINT64_FORMAT, numerator, denominator);
  return fill ("range", "step", fb_json_take_string (step));
}

/* The extent of the input @port along the axis that lies @back from the end, or 1. */
static gint64
extent (const FbForeignNode *node, const char *port, int back)
{
  const FbForeignTensor *tensor = fb_foreign_input (node, port);
  return tensor && tensor->type.rank >= back ? tensor->type.shape[tensor->type.rank - back] : 1;
}

/* Experts with even shares, and each row scattered back to its own place. */
static JsonObject *
routing_fill (const FbForeignNode *node, const FbForeignTensor *tensor)
{
  const FbForeignTensor *index = fb_foreign_input (node, "TokenIndex");
  gboolean gathers = index && g_str_equal (fb_foreign_mode (node), "GATHER");
  gint64 tokens = extent (node, "Token", 2), count = fb_type_count (&tensor->type);
  gint64 top_k = MAX (fb_json_get_int (node->json, "top_k", 1), 1);

  if (tensor == fb_foreign_input (node, "FirstTokenOffset"))
    return steps_of (gathers ? fb_type_count (&index->type) : tokens, count);
  if (tensor == index)
    return gathers ? fill ("uniform", "high", fb_json_int (tokens)) : steps_of (1, top_k);
  if (tensor != fb_foreign_input (node, "TokenKs"))
    return NULL;
  if (top_k == 1 || count > MAX_LISTED_VALUES)
    return fill ("constant", "value", fb_json_int (0));

  JsonObject *ks = fill ("values", "values", NULL);
  for (gint64 row = 0; row < count; row++)
    fb_json_push (ks, "values", fb_json_int (row % top_k));
  return ks;
}

/* Sequences that fill their pages, which follow each other, or their room. NULL for another tensor.
 */
static JsonObject *
sequence_fill (const FbForeignNode *node, const FbForeignTensor *tensor)
{
  const FbForeignTensor *table = fb_foreign_input (node, "Page_table_K");
  gboolean is_of_values = tensor == fb_foreign_input (node, "Page_table_V");
  gint64 count = fb_type_count (&tensor->type);

  if (tensor == table || is_of_values)
    return steps_of (MIN (extent (node, is_of_values ? "V" : "K", 4), count), count);
  if (table && tensor == fb_foreign_input (node, "SEQ_LEN_KV")) {
    gint64 room = extent (node, "Page_table_K", 2) * extent (node, "K", 2);

    return fill ("constant", "value",
                 fb_json_int (MIN (room, fb_json_get_int (node->json, "max_seq_len_kv", room))));
  }
  /* With these a query's weights sum to about 1. */
  if (tensor == fb_foreign_input (node, "Stats"))
    return fill ("constant", "value",
                 fb_json_real (round (10 * log ((double)extent (node, "K", 2))) / 10 + 0.5));
  if (tensor == fb_foreign_input (node, "CU_SEQ_LEN_Q"))
    return steps_of (extent (node, "Q", 2), 1);
  return tensor == fb_foreign_input (node, "CU_SEQ_LEN_KV") ? steps_of (extent (node, "K", 2), 1)
                                                            : NULL;
}

/* Any cell of a pooling's window. */
static JsonObject *
index_fill (const FbForeignNode *node)
{
  double cells = 1;

  FB_JSON_EACH (size, fb_json_get_array (node->json, "window"))
    cells *= fb_json_as_real (size, 1);
  return fill ("uniform", "high", fb_json_number (CLAMP (cells, 1, G_MAXINT8)));
}

JsonObject *
fb_translate_fill (const FbForeignTensor *tensor)
{
  /* A length stands at the extent that it limits, and a scale at 1. */
  static const struct {
    const char *port, *limited;
    int back;
  } neutral[] = {
    { "SEQ_LEN_Q", "Q", 2 },  { "SEQ_LEN_KV", "K", 2 }, { "M_override", "A", 2 },
    { "N_override", "B", 1 }, { "K_override", "A", 1 }, { "Descale_A", "", 1 },
    { "Descale_B", "", 1 },   { "Scale_C", "", 1 },     { "Descale_Q", "", 1 },
    { "Descale_K", "", 1 },   { "Descale_V", "", 1 },   { "Descale_S", "", 1 },
    { "Scale_S", "", 1 },     { "Scale_O", "", 1 },
  };
  /* A variance must be positive, also the one that a count and the sums give. */
  static const struct {
    const char *port;
    double low, high;
  } positive[] = {
    { "INV_VARIANCE", 0.5, 1.5 },
    { "PREV_RUNNING_VAR", 0.5, 1.5 },
    { "ACCUM_COUNT", 1024, 1025 },
    { "SQ_SUM", 512, 1536 },
  };

  FB_EACH (FbForeignNode, user, tensor->users) {
    JsonObject *of_sequences = sequence_fill (user, tensor);

    if (of_sequences)
      return of_sequences;
    if (tensor == fb_foreign_input (user, "Index"))
      return index_fill (user);
    if (g_str_has_prefix (user->tag, "MOE_GROUPED_MATMUL"))
      return routing_fill (user, tensor);
    for (gsize i = 0; i < G_N_ELEMENTS (neutral); i++)
      if (tensor == fb_foreign_input (user, neutral[i].port))
        return fill ("constant", "value",
                     fb_json_int (extent (user, neutral[i].limited, neutral[i].back)));
    for (gsize i = 0; i < G_N_ELEMENTS (positive); i++)
      if (tensor == fb_foreign_input (user, positive[i].port))
        return fb_json_object ("kind", fb_json_string ("uniform"), "low",
                               fb_json_number (positive[i].low), "high",
                               fb_json_number (positive[i].high), NULL);
  }
  return NULL;
}

#include "palette/op-search.h"

/* 3 for a whole word of @words, 2 for the start of one, 1 for any other part. */
static int
match (const char *words, const char *word)
{
  g_autofree char *text = g_utf8_casefold (words ? words : "", -1);
  int best = 0;

  for (const char *at = text; (at = strstr (at, word)); at++) {
    gboolean starts = at == text || !g_ascii_isalnum (at[-1]);
    char next = at[strlen (word)];

    best = MAX (best, !starts ? 1 : g_ascii_isalnum (next) || next == '_' ? 2 : 3);
  }
  return best;
}

static int
score_word (const FbOp *op, const char *word)
{
  static const int by_name[] = { 0, 20, 50, 85 }, by_keyword[] = { 0, 10, 40, 80 };
  int score = MAX (by_name[match (op->name, word)], by_keyword[match (op->keywords, word)]);

  if (g_str_has_prefix (op->name, word))
    return strlen (op->name) == strlen (word) ? 100 : 70;
  if (score)
    return score;
  return match (op->category, word) > 1 ? 6 : match (op->summary, word) > 1 ? 3 : 0;
}

int
fb_op_score (const FbOp *op, const char *query)
{
  g_autofree char *folded = g_strstrip (g_utf8_casefold (query, -1));
  g_auto (GStrv) words = g_strsplit_set (folded, " -_.", -1);
  int total = 1;

  for (char **word = words; *word; word++) {
    int score = **word ? score_word (op, *word) : -1;

    if (!score)
      return 0;
    total += MAX (score, 0);
  }
  return total + (g_str_equal (g_strdelimit (folded, " -", '_'), op->name) ? 200 : 0);
}

static int
best_first (gconstpointer a, gconstpointer b, gpointer query)
{
  return fb_op_score (*(const FbOp *const *)b, query)
         - fb_op_score (*(const FbOp *const *)a, query);
}

GPtrArray *
fb_op_search (const char *query)
{
  GPtrArray *found = g_ptr_array_new ();

  for (const FbOp *const *op = fb_ops; *op; op++)
    if (fb_op_score (*op, query))
      g_ptr_array_add (found, (gpointer)*op);
  g_ptr_array_sort_with_data (found, best_first, (gpointer)query);
  return found;
}

JsonObject *
fb_op_starter (const FbOp *op)
{
  return op->starter ? fb_json_parse_object (op->starter, -1, NULL) : NULL;
}

/* Inference wants every required input, so @type stands in for those that are not wired. Then only
 * an error that blames @slot says anything about it. */
static gboolean
accepts (FbGraph *graph, const FbOp *op, JsonObject *attrs, const FbNode *node, int slot,
         const FbType *type)
{
  int count = op->inputs[0].variadic ? slot + 1 : fb_port_count (op->inputs);
  g_autofree FbOperand *inputs = g_new0 (FbOperand, count);
  g_autofree char *port = fb_port_name (op->inputs, slot);
  g_autoptr (FbDiagnostic) error = NULL;
  FbOperand outputs[FB_MAX_OUTPUTS];
  gboolean guessed = FALSE;

  for (int i = 0; i < count; i++) {
    const FbWire *wire = node ? fb_node_get_wire (node, i) : NULL;
    const FbType *wired = wire ? fb_wire_get_type (wire) : NULL;

    if (wired && i != slot) {
      inputs[i].type = *wired;
    } else if (i == slot || op->inputs[0].variadic || !op->inputs[i].optional) {
      inputs[i].type = *type;
      guessed |= i != slot;
    }
  }
  error = fb_op_infer (&(FbOpNode){ op, "node", attrs, fb_graph_get_dims (graph), .inputs = inputs,
                                    .n_inputs = count },
                       outputs);
  if (!error || g_strcmp0 (error->port, port) == 0)
    return !error || (guessed && slot > 0);
  return guessed || error->attr;
}

gboolean
fb_node_accepts (FbGraph *graph, const FbNode *node, int slot, const FbType *type)
{
  return !type || accepts (graph, node->op, node->attrs, node, slot, type);
}

gboolean
fb_op_accepts (FbGraph *graph, const FbOp *op, const FbType *type)
{
  g_autoptr (JsonObject) attrs = fb_op_starter (op);

  return op->inputs[0].name && (!type || accepts (graph, op, attrs, NULL, 0, type));
}

#include "palette/op-search.h"

#include "ops/names.h"

#define MIN_COMPLETED 3

int
fb_match_word (const char *words, const char *word)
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
  int score =
    MAX (by_name[fb_match_word (op->name, word)], by_keyword[fb_match_word (op->keywords, word)]);

  if (g_str_has_prefix (op->name, word))
    return strlen (op->name) == strlen (word) ? 100 : 70;
  if (score)
    return score;
  return fb_match_word (op->category, word) > 1 ? 6 : fb_match_word (op->summary, word) > 1 ? 3 : 0;
}

static int
score_words (const FbOp *op, const char *query)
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

static char *
complete (const FbOp *op, const char *query)
{
  return strlen (query) >= MIN_COMPLETED ? fb_op_complete (op, query) : NULL;
}

static int
best_first (gconstpointer a, gconstpointer b, gpointer scores)
{
  return GPOINTER_TO_INT (g_hash_table_lookup (scores, *(const FbOp *const *)b))
         - GPOINTER_TO_INT (g_hash_table_lookup (scores, *(const FbOp *const *)a));
}

GPtrArray *
fb_op_search (const char *query)
{
  g_autoptr (GHashTable) scores = g_hash_table_new (NULL, NULL);
  const FbOp *meant = strlen (query) > 1 ? fb_op_translate (query, NULL) : NULL;
  GPtrArray *found = g_ptr_array_new ();

  for (const FbOp *const *op = fb_ops; *op; op++) {
    g_autofree char *foreign = complete (*op, query);
    int score = score_words (*op, query);

    score = *op == meant ? 1000 : MAX (score, foreign ? 45 : 0);
    g_hash_table_insert (scores, (gpointer)*op, GINT_TO_POINTER (score));
    if (score)
      g_ptr_array_add (found, (gpointer)*op);
  }
  g_ptr_array_sort_with_data (found, best_first, scores);
  return found;
}

JsonObject *
fb_op_starter (const FbOp *op, const char *query)
{
  JsonObject *attrs = op->starter ? fb_json_parse_object (op->starter, -1, NULL) : NULL;
  g_autofree char *foreign =
    query && !g_str_has_prefix (op->name, query) ? complete (op, query) : NULL;
  g_autoptr (JsonObject) implied = NULL;

  if (!query || fb_op_translate (foreign ? foreign : query, &implied) != op || !implied)
    return attrs;
  attrs = attrs ? attrs : json_object_new ();
  FB_JSON_EACH_MEMBER (name, value, implied)
    fb_json_set (attrs, name, JSON_NODE_HOLDS_NULL (value) ? NULL : json_node_copy (value));
  return attrs;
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
  return !type || node->block || accepts (graph, node->op, node->attrs, node, slot, type);
}

gboolean
fb_op_accepts (FbGraph *graph, const FbOp *op, const FbType *type)
{
  g_autoptr (JsonObject) attrs = fb_op_starter (op, NULL);

  return op->inputs[0].name && (!type || accepts (graph, op, attrs, NULL, 0, type));
}

#include "palette/catalogue.h"

#include "base/error.h"
#include "graph/block.h"
#include "graph/library.h"
#include "ops/names.h"
#include "palette/op-search.h"

#define BLOCK "block:"
#define LIBRARY "library:"

/* The user's may share a name with ours, so they go by their files. */
static const char *
name_entry (const FbLibraryEntry *entry)
{
  return entry->path ? entry->path : entry->name;
}

/* 2 if each word of @query begins one of @name, 1 if the note is needed too, and else 0. */
static int
match_block (const char *name, const char *note, const char *query)
{
  g_autofree char *folded = g_utf8_casefold (query, -1);
  g_auto (GStrv) words = g_strsplit_set (folded, " -_", -1);
  int score = 2;

  for (char **word = words; *word; word++)
    if (**word && fb_match_word (name, *word) < 2)
      score = MIN (score, fb_match_word (note, *word) > 1 && strlen (*word) > 2);
  return score;
}

static void
offer_block (GArray *found[3], FbGraph *block, const char *key, const char *title,
             const char *category, const char *query)
{
  const char *note = fb_json_get_string (fb_graph_get_header (block), "note", "A block");
  g_autofree char *names = g_strjoin (" ", title, fb_block_get_name (block), "block", NULL);
  g_autoptr (GString) outputs = g_string_new (NULL);
  FbOffer offer = { g_intern_string (key), g_intern_string (title), g_intern_string (note),
                    category, &fb_op_block };

  FB_EACH (FbNode, node, fb_graph_get_nodes (block)) {
    offer.has_inputs |= node->op == &fb_op_argument;
    if (node->op == &fb_op_output)
      g_string_append_printf (outputs, "%s ", node->id);
  }
  offer.has_outputs = outputs->len > 0;
  offer.outputs = g_intern_string (outputs->str);
  g_array_append_val (found[match_block (names, note, query)], offer);
}

static GArray *
search_blocks (FbGraph *graph, GPtrArray *library, const char *query)
{
  GArray *found[3];

  for (guint i = 0; i < G_N_ELEMENTS (found); i++)
    found[i] = g_array_new (FALSE, FALSE, sizeof (FbOffer));
  for (guint i = 0; graph && i < fb_graph_get_blocks (graph)->len; i++) {
    FbGraph *block = fb_graph_get_blocks (graph)->pdata[i];
    g_autofree char *key = g_strconcat (BLOCK, fb_block_get_name (block), NULL);

    if (block != graph)
      offer_block (found, block, key, fb_block_get_name (block), "In this graph", query);
  }
  FB_EACH (FbLibraryEntry, entry, library) {
    g_autofree char *key = g_strconcat (LIBRARY, name_entry (entry), NULL);

    offer_block (found, entry->block, key, entry->title, entry->is_users ? "My blocks" : "Blocks",
                 query);
  }
  g_array_append_vals (found[2], found[1]->data, found[1]->len);
  g_array_unref (found[0]);
  g_array_unref (found[1]);
  return found[2];
}

GArray *
fb_catalogue_search (FbGraph *graph, GPtrArray *library, const char *query)
{
  g_autoptr (GArray) blocks = search_blocks (graph, library, query);
  g_autoptr (GPtrArray) ops = fb_op_search (query);
  GArray *found = g_array_new (FALSE, FALSE, sizeof (FbOffer));
  const FbOp *meant = fb_op_translate (query, NULL);
  g_autofree char *folded = g_utf8_casefold (query, -1);
  guint n_leading = 0;

  FB_EACH (FbOp, op, ops) {
    FbOffer offer = { op->name,
                      op->name,
                      op->summary,
                      op->category,
                      op,
                      op->inputs->name != NULL,
                      op->outputs->name != NULL };
    gboolean leads = *query ? op == meant || fb_match_word (op->name, folded) > 1
                            : g_str_equal (op->category, fb_op_categories[0])
                                || g_str_equal (op->category, fb_op_categories[1]);

    /* An instance is added by its block's name, and an argument belongs in a definition. */
    if (op == &fb_op_block || (op == &fb_op_argument && graph && !fb_block_get_name (graph)))
      continue;
    n_leading += leads && n_leading == found->len;
    g_array_append_val (found, offer);
  }
  /* The blocks follow the ops that have the word in their names, or with no word the matmuls. */
  return g_array_insert_vals (found, n_leading, blocks->data, blocks->len);
}

/* The id of an input or an output names a tensor, so these start from what people call one. */
static const char *
first_id (const FbOp *op)
{
  return op == &fb_op_input || op == &fb_op_argument ? "x" : op == &fb_op_output ? "y" : NULL;
}

FbNode *
fb_catalogue_add (FbGraph *graph, const char *key, const char *query, GError **error)
{
  const FbOp *op = fb_op_find (key);
  FbGraph *block =
    g_str_has_prefix (key, BLOCK) ? fb_graph_find_block (graph, key + strlen (BLOCK)) : NULL;
  g_autoptr (GPtrArray) library = NULL;

  if (op)
    return fb_graph_add (graph, op->name, first_id (op), fb_op_starter (op, query));
  if (block)
    return fb_graph_add_instance (graph, block, NULL, error);
  library = fb_library_list ();
  FB_EACH (FbLibraryEntry, entry, library)
    if (g_str_has_prefix (key, LIBRARY) && g_str_equal (key + strlen (LIBRARY), name_entry (entry)))
      return fb_library_insert (entry, graph, error);
  fb_fail (error, FB_ERROR_INVALID, "That block is no longer in the library.");
  return NULL;
}

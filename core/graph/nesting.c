/* How the definitions use each other: cycles, levels, sizes, and which have to be inferred again.
 * All of it is counted before anything is expanded, and nothing here recurses. */
#include "graph/private.h"

#define LONGEST_CYCLE_SHOWN 8

enum { UNSEEN = -1, DONE = -2 };

typedef struct {
  FbGraph *root;
  GPtrArray *stack;
  FbDims *certain; /* the root's dimensions, without those that some instance sets */
} Survey;

static gboolean
reads_path (const FbGraph *block, const FbNode *node)
{
  JsonObject *fill = fb_json_as_object (fb_node_get_attr (node, "fill"));

  if (node->op != &fb_op_input)
    return FALSE;
  return fb_json_get_object (block->root->header, "fills")
         || (fb_record_get_path (node->record)
             && !fb_json_get_string (fill, fb_json_find_key (fill, "key"), NULL));
}

/* What follows from the definition alone. */
static void
read_block (FbGraph *block)
{
  JsonObject *dims = fb_json_get_object (block->header, "dims");

  block->own_traits = (Traits){ .reads_pass = fb_dims_mention (dims, FB_PASS) };
  block->own_size = (Size){ .steps = 1 + block->nodes->len };
  FB_EACH (Node, node, block->nodes) {
    if (node->needs_check) {
      fb_graph_check_node (block, node);
      fb_graph_note (block, node);
      node->has_changed = TRUE;
    }
    node->needs_check = node->needs_types = FALSE;
    block->own_traits.reads_pass |= fb_node_mentions (&node->base, FB_PASS);
    node->reads_path = reads_path (block, &node->base);
    block->own_traits.reads_path |= node->reads_path;
    block->own_size.nodes += !fb_node_is_port (&node->base) && !fb_node_is_instance (&node->base);
  }
  /* Else an empty block could be repeated without end. */
  if (block->instances->len == 0)
    block->own_size.nodes = MAX (block->own_size.nodes, 1);
}

static void
enter (FbGraph *block, GPtrArray *stack, gboolean is_used)
{
  fb_graph_link (block);
  block->is_stale = block->needs_inference;
  block->needs_inference = FALSE;
  if (block->is_stale)
    read_block (block);
  block->traits = block->own_traits;
  block->least_size = block->own_size;
  block->levels = 1;
  block->is_used = is_used;
  block->had_cycle = block->cycle != NULL;
  block->closes_cycle = FALSE;
  g_clear_pointer (&block->cycle, g_ref_string_release);
  block->depth = (int)stack->len;
  block->next_instance = 0;
  g_ptr_array_add (stack, block);
}

static char *
describe_cycle (GPtrArray *stack, guint start)
{
  const char *name = ((FbGraph *)stack->pdata[start])->name;
  g_autoptr (GString) text = g_string_new (NULL);

  g_string_printf (text, "The block %s contains itself: ", name);
  for (guint i = start; i < stack->len && i < start + LONGEST_CYCLE_SHOWN; i++)
    g_string_append_printf (text, "%s → ", ((FbGraph *)stack->pdata[i])->name);
  if (stack->len > start + LONGEST_CYCLE_SHOWN)
    g_string_append_printf (text, "%u more → ", stack->len - start - LONGEST_CYCLE_SHOWN);
  g_string_append_printf (text, "%s.", name);
  return g_ref_string_new (text->str);
}

static FbDims *
list_certain_dims (FbGraph *root)
{
  g_autoptr (GPtrArray) all = fb_graph_list_all (root);
  FbDims *certain = fb_dims_new_within (root->dims);

  FB_EACH (FbGraph, graph, all) {
    fb_graph_link (graph);
    FB_EACH (FbNode, node, graph->instances)
      FB_JSON_EACH_MEMBER (name, value, fb_json_as_object (fb_node_get_attr (node, "dims")))
        fb_dims_hide (certain, name);
  }
  return certain;
}

/* The passes of @instance in every instance of @block, or 1 if they depend on that. */
static gint64
count_least_passes (Survey *survey, FbGraph *block, const FbNode *instance)
{
  JsonNode *written = fb_node_get_attr (instance, "repeat");
  g_autoptr (JsonObject) defaults = NULL;
  g_autoptr (FbDims) dims = NULL;
  gint64 repeat = 1;

  if (fb_json_as_string (written, NULL)) {
    survey->certain = survey->certain ? survey->certain : list_certain_dims (survey->root);
    dims = fb_dims_new_within (survey->certain);
    defaults = json_object_new ();
    FB_JSON_EACH_MEMBER (name, value, fb_json_get_object (block->header, "dims")) {
      fb_dims_hide (dims, name);
      if (!g_strv_contains (fb_dims_names (survey->certain), name))
        fb_json_set (defaults, name, json_node_copy (value));
    }
    fb_dims_resolve (dims, defaults);
  }
  if (written)
    fb_expr_read_whole (written, dims, &repeat, NULL);
  return MAX (repeat, 1);
}

static void
include (Survey *survey, FbGraph *block, const FbNode *instance)
{
  const FbGraph *inner = instance->block;

  if (inner->cycle && !block->cycle)
    block->cycle = g_ref_string_acquire (inner->cycle);
  block->is_stale |= inner->is_stale;
  block->levels = MAX (block->levels, inner->levels + 1);
  block->traits.reads_pass |= inner->traits.reads_pass;
  block->traits.reads_path |= inner->traits.reads_path;
  if (!instance->bypass)
    fb_size_add (&block->least_size, inner->least_size,
                 count_least_passes (survey, block, instance));
}

static void
leave (FbGraph *block, GPtrArray *order)
{
  block->depth = DONE;
  block->is_stale |= block->cycle || block->had_cycle;
  if (block->is_stale) {
    g_hash_table_unref (block->bodies);
    block->bodies = g_hash_table_new (g_bytes_hash, g_bytes_equal);
  }
  g_ptr_array_add (order, block);
}

static void
survey_from (Survey *survey, FbGraph *start, gboolean is_used)
{
  GPtrArray *stack = survey->stack;

  if (start && start->depth == UNSEEN)
    enter (start, stack, is_used);
  while (stack->len > 0) {
    FbGraph *block = stack->pdata[stack->len - 1], *inner;
    const FbNode *instance;

    if (block->next_instance == block->instances->len) {
      leave (block, block->root->block_order);
      stack->len--;
      continue;
    }
    instance = block->instances->pdata[block->next_instance];
    inner = instance->block;
    if (inner && inner->depth == UNSEEN) {
      enter (inner, stack, is_used);
      continue;
    }
    if (inner && inner->depth == DONE)
      include (survey, block, instance);
    else if (inner && !block->cycle) {
      block->cycle = describe_cycle (stack, inner->depth);
      block->closes_cycle = TRUE;
    }
    block->next_instance++;
  }
}

void
fb_graph_survey (FbGraph *root)
{
  g_autoptr (GPtrArray) stack = g_ptr_array_new ();
  Survey survey = { root, stack };

  g_ptr_array_set_size (root->block_order, 0);
  FB_EACH (FbGraph, block, root->blocks)
    block->depth = UNSEEN;
  FB_EACH (FbNode, node, root->instances)
    survey_from (&survey, node->block, TRUE);
  FB_EACH (FbGraph, block, root->blocks)
    survey_from (&survey, block, FALSE);
  g_clear_pointer (&survey.certain, fb_dims_free);
}

gboolean
fb_block_contains (FbGraph *block, FbGraph *other)
{
  g_autoptr (GPtrArray) reached = g_ptr_array_new ();

  g_ptr_array_add (reached, block);
  fb_blocks_add_nested (reached);
  return g_ptr_array_find (reached, other, NULL);
}

void
fb_blocks_add_nested (GPtrArray *blocks)
{
  g_autoptr (GHashTable) seen = g_hash_table_new (NULL, NULL);

  FB_EACH (FbGraph, block, blocks)
    g_hash_table_add (seen, block);
  for (guint i = 0; i < blocks->len; i++) {
    FbGraph *block = blocks->pdata[i];

    fb_graph_link (block);
    FB_EACH (FbNode, node, block->instances)
      if (node->block && g_hash_table_add (seen, node->block))
        g_ptr_array_add (blocks, node->block);
  }
}

static void
report_for (FbGraph *block, FbSeverity severity, const char *id, const FbDiagnostic *found)
{
  FbDiagnostic *diagnostic = fb_diagnostic_new (
    severity, NULL, "In the block %s%s: %s%s%s", block->name,
    block->is_used ? "" : ", which nothing uses", id ? id : "", id ? ": " : "", found->message);

  diagnostic->fix = g_strdup (found->fix);
  diagnostic->line = found->line;
  g_ptr_array_add (block->root->block_diagnostics, diagnostic);
}

void
fb_graph_check_blocks (FbGraph *root)
{
  g_ptr_array_set_size (root->block_diagnostics, 0);
  FB_EACH (FbGraph, block, root->blocks) {
    FB_EACH (FbDiagnostic, found, block->diagnostics)
      report_for (block, block->is_used ? found->severity : FB_SEVERITY_WARNING, NULL, found);
    if (block->is_used)
      continue;
    if (block->closes_cycle)
      g_ptr_array_add (root->block_diagnostics,
                       fb_diagnostic_new (FB_SEVERITY_ERROR, NULL, "%s", block->cycle));
    FB_EACH (Node, node, block->nodes)
      if (node->is_malformed)
        report_for (block, FB_SEVERITY_WARNING, node->id, node->findings->pdata[0]);
  }
  fb_graph_find_clashes (root, NULL, root->block_diagnostics);
  fb_graph_check_fills (root, root->block_diagnostics);
  fb_graph_check_updates (root, root->block_diagnostics);
}

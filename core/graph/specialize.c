#include "graph/specialize.h"

#include "graph/private.h"

#include <inttypes.h>
#include <string.h>

/* A definition, or the root, as some of its passes need it. */
typedef struct {
  FbGraph *original, *graph; /* @graph is the original or its copy, once that is decided */
  GArray *marked;            /* of FbMarked, with the original's nodes */
  GPtrArray *uses;           /* of Use, for the instances that have a mark inside */
  guint number;
} Variant;

typedef struct {
  char *id;
  GPtrArray *passes; /* of Variant; only one if all are alike */
  gint64 first;
  guint kept, n_kept; /* the run of passes that stays a repeat */
  JsonObject *carry;  /* from arguments to outputs */
  gboolean owns_pass; /* `pass` in its dimensions is its own, and not that of a repeat around it */
} Use;

typedef struct {
  GHashTable *marks;
  GHashTable *by_signature;
  GPtrArray *variants; /* each after those that it uses */
  GString *prefix;
} Survey;

static void
use_free (Use *use)
{
  g_free (use->id);
  g_ptr_array_unref (use->passes);
  json_object_unref (use->carry);
  g_free (use);
}

static void
variant_free (Variant *variant)
{
  g_array_unref (variant->marked);
  g_ptr_array_unref (variant->uses);
  g_free (variant);
}

static gboolean
is_plain (const Variant *variant)
{
  return variant->marked->len == 0 && variant->uses->len == 0;
}

static JsonObject *
spell_carry (const FbNode *node)
{
  g_autofree int *feeds = g_new (int, fb_port_count (node->op->inputs) + 1);
  JsonObject *carry = json_object_new ();

  fb_diagnostic_free (fb_instance_read_carry (node, feeds));
  for (int slot = 0; node->op->inputs[slot].name; slot++)
    if (feeds[slot] >= 0)
      fb_json_set (carry, node->op->inputs[slot].name,
                   fb_json_string (node->op->outputs[feeds[slot]].name));
  return carry;
}

/* An instance that nothing reads may be a result, which goes by its id: it keeps its last pass. */
static void
choose_run (Use *use, gboolean needs_last)
{
  for (guint start = 0, end = 1; start < use->passes->len; start = end++) {
    while (end < use->passes->len && use->passes->pdata[end] == use->passes->pdata[start])
      end++;
    if (needs_last || end - start >= use->n_kept) {
      use->kept = start;
      use->n_kept = end - start;
    }
  }
  if (use->n_kept == use->passes->len)
    g_ptr_array_set_size (use->passes, 1);
}

static Variant *survey_pass (Survey *self, FbGraph *graph, const Body *body);

/* NULL if nothing in it has a mark. */
static Use *
survey_instance (Survey *self, const FbNode *node, const Typing *typing, const FbDims *dims)
{
  Use use = { .passes = g_ptr_array_new (), .first = typing->first };
  gsize length = self->prefix->len;

  for (guint i = 0; i < typing->passes->len; i++) {
    fb_prefix_append (self->prefix, node, typing, i);
    g_ptr_array_add (use.passes, survey_pass (self, node->block, typing->passes->pdata[i]));
    g_string_truncate (self->prefix, length);
  }
  choose_run (&use, node->n_uses == 0);
  if (use.passes->len == 1 && is_plain (use.passes->pdata[0])) {
    g_ptr_array_unref (use.passes);
    return NULL;
  }
  use.id = g_strdup (node->id);
  use.carry = spell_carry (node);
  use.owns_pass = !fb_dims_get (dims, FB_PASS, NULL);
  return g_memdup2 (&use, sizeof use);
}

static char *
sign (const Variant *variant)
{
  GString *text = g_string_new (NULL);

  g_string_append_printf (text, "%p", (void *)variant->original);
  for (FB_IN (FbMarked, marked, variant->marked))
    g_string_append_printf (text, " %s=%p", marked->node->id, marked->mark);
  FB_EACH (Use, use, variant->uses) {
    g_string_append_printf (text, " %s", use->id);
    if (use->passes->len > 1)
      g_string_append_printf (text, "@%" PRId64 ",%d", use->first, use->owns_pass);
    FB_EACH (Variant, pass, use->passes)
      g_string_append_printf (text, "/%u", pass->number);
  }
  return g_string_free (text, FALSE);
}

static Variant *
survey_pass (Survey *self, FbGraph *graph, const Body *body)
{
  Variant *variant = g_new (Variant, 1);

  *variant = (Variant){ graph, NULL, g_array_new (FALSE, FALSE, sizeof (FbMarked)),
                        g_ptr_array_new_with_free_func ((GDestroyNotify)use_free) };
  FB_EACH (FbNode, node, graph->order) {
    const Typing *typing = fb_typing_of (body, NODE (node));
    g_autofree char *path = g_strconcat (self->prefix->str, node->id, NULL);
    FbMarked marked = { node, g_hash_table_lookup (self->marks, path) };
    Use *use = typing->passes
                 ? survey_instance (self, node, typing, body ? body->dims : graph->root->dims)
                 : NULL;

    if (marked.mark)
      g_array_append_val (variant->marked, marked);
    if (use)
      g_ptr_array_add (variant->uses, use);
  }

  g_autofree char *signature = sign (variant);
  Variant *known = g_hash_table_lookup (self->by_signature, signature);
  if (known) {
    variant_free (variant);
    return known;
  }
  variant->number = self->variants->len;
  g_ptr_array_add (self->variants, variant);
  g_hash_table_insert (self->by_signature, g_steal_pointer (&signature), variant);
  return variant;
}

/* The original goes to the variant that leaves it as it is, or else to the first. */
static void
assign_graphs (GPtrArray *variants, const char *suffix)
{
  g_autoptr (GHashTable) taken = g_hash_table_new (NULL, NULL);

  FB_EACH (Variant, variant, variants)
    if (is_plain (variant))
      g_hash_table_add (taken, variant->original);
  FB_EACH (Variant, variant, variants) {
    if (is_plain (variant) || g_hash_table_add (taken, variant->original)) {
      variant->graph = variant->original;
      continue;
    }
    const char *old = variant->original->name;
    g_autofree char *name = g_strconcat (old, strstr (old, suffix) ? NULL : suffix, NULL);
    variant->graph = fb_block_copy (variant->original, name);
  }
}

static const Use *
find_use (const Variant *variant, const char *id, gsize length)
{
  FB_EACH (Use, use, variant->uses)
    if (strncmp (use->id, id, length) == 0 && !use->id[length])
      return use;
  return NULL;
}

static gboolean
stays (const Use *use, guint index)
{
  return index >= use->kept && index - use->kept < use->n_kept;
}

/* The id of the instance that runs the pass at @index. */
static char *
name_holder (const Use *use, guint index)
{
  return stays (use, index) ? g_strdup (use->id)
                            : g_strdup_printf ("%s.%" PRId64, use->id, use->first + index);
}

/* What a wire's @source becomes once the repeats on its way are parted. */
static char *
translate (const Variant *variant, const char *source)
{
  gsize length = strcspn (source, "/:");
  const Use *use = find_use (variant, source, length);
  const char *rest = source + length;
  guint index = 0;

  if (!use)
    return g_strdup (source);
  if (*rest != '/') {
    g_autofree char *last = name_holder (use, use->passes->len - 1);
    return g_strconcat (last, rest, NULL);
  }

  fb_path_enter (fb_graph_find (variant->original, use->id), &rest);
  if (use->passes->len > 1)
    index = (guint)(g_ascii_strtoll (source + length + 1, NULL, 10) - use->first);
  if (index >= use->passes->len) /* a bypassed node's wire need lead nowhere */
    return g_strdup (source);

  g_autofree char *inner = translate (use->passes->pdata[index], rest);
  g_autofree char *holder = name_holder (use, index);
  return stays (use, index) ? g_strdup_printf ("%.*s%s", (int)(rest - source), source, inner)
                            : g_strconcat (holder, "/", inner, NULL);
}

static void
translate_wires (const Variant *variant, Rewirings *rewirings)
{
  FB_EACH (FbNode, node, variant->original->nodes) {
    FbNode *own = fb_graph_find (variant->graph, node->id);

    for (int i = 0; i < node->n_wires; i++)
      fb_rewirings_add (rewirings, own, node->wires[i].port,
                        translate (variant, node->wires[i].source));
    if (fb_node_get_updated (node))
      fb_rewirings_add (rewirings, own, NULL, translate (variant, fb_node_get_updated (node)));
  }
}

static void
set_dim (FbNode *instance, const char *name, JsonNode *value)
{
  JsonObject *dims = fb_json_as_object (fb_node_get_attr (instance, "dims"));

  if (fb_json_get (dims, name))
    json_node_unref (value);
  else
    fb_graph_set_attr (instance->graph, instance, "dims",
                       fb_json_from_object (fb_record_with (dims, name, value)));
}

/* Whether @block reads the number of a pass around it. If so, it hands its dimension of that name
 * on to the instances that do. */
static gboolean
hand_pass_down (FbGraph *block, GHashTable *answers)
{
  JsonObject *dims = fb_json_get_object (block->header, "dims");
  gboolean reads = fb_dims_mention (dims, FB_PASS);
  gpointer known;

  if (fb_json_get (dims, FB_PASS) || fb_dims_get (block->root->dims, FB_PASS, NULL))
    return FALSE;
  if (g_hash_table_lookup_extended (answers, block, NULL, &known))
    return known != NULL;
  FB_EACH (FbNode, node, block->nodes) {
    FbGraph *inner = fb_node_is_instance (node) ? fb_node_find_block (node) : NULL;

    if (inner && !fb_json_as_int (fb_node_get_attr (node, "repeat"), 0)
        && !fb_json_as_string (fb_node_get_attr (node, "repeat"), NULL)
        && hand_pass_down (inner, answers))
      set_dim (node, FB_PASS, fb_json_string (FB_PASS));
    reads |= fb_node_mentions (node, FB_PASS);
  }
  g_hash_table_insert (answers, block, reads ? block : NULL);
  return reads;
}

static const char *
look_up_pass (const char *name, gpointer number)
{
  return g_str_equal (name, FB_PASS) ? number : NULL;
}

static char *
put_pass (const char *text, gpointer number)
{
  return fb_expr_substitute (text, look_up_pass, number);
}

static FbNode *
add_single (const Use *use, guint index, const FbNode *repeat, GHashTable *answers)
{
  static const char *const dropped[] = { "repeat", "first", "carry" };
  FbGraph *graph = repeat->graph, *block = ((Variant *)use->passes->pdata[index])->graph;
  FbNode *node = &fb_graph_new_node (graph)->base;
  g_autofree char *number = g_strdup_printf ("%" PRId64, use->first + index);
  JsonObject *dims = fb_json_as_object (fb_node_get_attr (repeat, "dims"));
  JsonObject *record = fb_record_with (repeat->record, "position", NULL);

  fb_json_set (record, "id", fb_json_take_string (name_holder (use, index)));
  fb_json_set (record, "label", NULL);
  fb_graph_swap (graph, NODE (node), record, NULL);
  for (gsize i = 0; i < G_N_ELEMENTS (dropped); i++)
    fb_graph_set_attr (graph, node, dropped[i], NULL);
  fb_graph_set_attr (graph, node, "block", fb_json_string (block->name));
  dims = use->owns_pass ? fb_dims_map (dims, put_pass, number) : NULL;
  if (dims)
    fb_graph_set_attr (graph, node, "dims", fb_json_from_object (dims));
  if (hand_pass_down (block, answers))
    set_dim (node, FB_PASS, fb_json_int (use->first + index));
  return node;
}

static void
carry_over (const Use *use, guint index, FbNode *node)
{
  g_autofree char *previous = index > 0 ? name_holder (use, index - 1) : NULL;

  FB_JSON_EACH_MEMBER (argument, output, previous ? use->carry : NULL) {
    g_autofree char *source = g_strconcat (previous, ":", fb_json_as_string (output, ""), NULL);

    fb_graph_set_source (node->graph, node, argument, source);
  }
}

static void
apply_use (FbGraph *graph, const Use *use, GHashTable *answers, GPtrArray *parted)
{
  FbNode *node = fb_graph_find (graph, use->id);
  const Variant *kept = use->passes->pdata[use->kept];

  fb_graph_set_attr (graph, node, "block", fb_json_string (kept->graph->name));
  if (use->passes->len == 1)
    return;
  for (guint i = 0; i < use->passes->len; i++) {
    FbNode *single = stays (use, i) ? NULL : add_single (use, i, node, answers);

    if (single)
      carry_over (use, i, single);
    if (single && parted)
      g_ptr_array_add (parted, g_strdup (single->id));
  }
  carry_over (use, use->kept, node);
  fb_graph_set_attr (graph, node, "repeat", fb_json_int (use->n_kept));
  fb_graph_set_attr (graph, node, "first",
                     use->first + use->kept ? fb_json_int (use->first + use->kept) : NULL);
}

GArray *
fb_graph_specialize (FbGraph *graph, GHashTable *marks, const char *suffix, GPtrArray *parted)
{
  g_autoptr (GHashTable) known = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr (GHashTable) answers = g_hash_table_new (NULL, NULL);
  g_autoptr (GPtrArray) variants = g_ptr_array_new_with_free_func ((GDestroyNotify)variant_free);
  g_autoptr (GString) prefix = g_string_new (NULL);
  g_autoptr (Rewirings) rewirings = fb_rewirings_new (graph->root);
  GArray *all = g_array_new (FALSE, FALSE, sizeof (FbMarked));

  survey_pass (&(Survey){ marks, known, variants, prefix }, graph->root, NULL);
  fb_graph_begin (graph, "Make Unique", NULL);
  assign_graphs (variants, suffix);
  FB_EACH (Variant, variant, variants)
    if (variant->uses->len > 0)
      translate_wires (variant, rewirings);
  fb_rewirings_apply (rewirings);
  FB_EACH (Variant, variant, variants) {
    FB_EACH (Use, use, variant->uses)
      apply_use (variant->graph, use, answers, parted);
    for (FB_IN (FbMarked, marked, variant->marked)) {
      FbMarked own = { fb_graph_find (variant->graph, marked->node->id), marked->mark };

      g_array_append_val (all, own);
    }
  }
  fb_graph_end (graph);
  return all;
}

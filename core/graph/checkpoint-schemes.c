/* A scheme is the part of a library block that leads to its node "weight_dq". The inputs of that
 * part say what a checkpoint must hold, and it is copied in place of each weight that they fit. */
#include "graph/checkpoint-schemes.h"

#include "graph/library.h"
#include "graph/private.h"
#include "graph/specialize.h"
#include "tensor/file.h"

#include <string.h>

#define STEM "weight"
#define RESULT "weight_dq"
#define GROUP_INDEX "g_idx"

typedef struct {
  const char *block;
  const char *axes[4]; /* the dimensions of the weight that it stands for */
} Scheme;

static const Scheme schemes[] = {
  { "gptq_act_order_weight", { "Out", "In" } },
  { "gptq_weight", { "Out", "In" } },
  { "awq_linear", { "Out", "In" } },
  { "fp8_block_linear", { "Out", "In" } },
  { "nvfp4_linear", { "Out", "In" } },
  { "scaled_weight", { "Out", "In" } },
  { "mxfp4_expert_weight", { "E", "In", "Out" } },
};
/* What G may be, the likeliest first. */
static const char *const group_sizes[] = {
  "128", "64", "32", "16", "256", "1024", "1", "In", "Out"
};

typedef struct {
  const char *archive;
  FbType type;
} Stored;

typedef struct {
  FbGraph *library;
  GPtrArray *parts[G_N_ELEMENTS (schemes)]; /* of FbNode, each after those that it reads */
  GHashTable *stored;                       /* by key */
  GHashTable *matches;                      /* by their text, so that equal ones are one mark */
  GHashTable *marks, *spent;
} Adapting;

typedef struct {
  guint scheme;
  const char *group_size;
  FbType weight;
  FbDtype dtypes[8]; /* of the scheme's inputs, as the checkpoint has them */
} Match;

static void
adapting_clear (Adapting *self)
{
  for (gsize i = 0; i < G_N_ELEMENTS (schemes); i++)
    g_clear_pointer (&self->parts[i], g_ptr_array_unref);
  g_clear_object (&self->library);
  g_hash_table_unref (self->stored);
  g_hash_table_unref (self->matches);
  g_hash_table_unref (self->marks);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Adapting, adapting_clear)

static void
open_schemes (Adapting *self)
{
  self->library = fb_library_open ();
  for (gsize i = 0; i < G_N_ELEMENTS (schemes); i++) {
    FbGraph *block = fb_graph_find_block (self->library, schemes[i].block);

    self->parts[i] = g_ptr_array_new ();
    FB_EACH (FbNode, node, block->order)
      if (fb_graph_depends_on (block, fb_graph_find (block, RESULT), node))
        g_ptr_array_add (self->parts[i], node);
  }
}

/* What a scheme's node @id is called beside the weight @name: "up.weight_scale" or "up.qzeros". */
static char *
name_beside (const char *name, const char *id)
{
  const char *dot = strrchr (name, '.');

  return g_str_has_prefix (id, STEM)
           ? g_strconcat (name, id + strlen (STEM), NULL)
           : g_strdup_printf ("%.*s%s", dot ? (int)(dot + 1 - name) : 0, name, id);
}

static gboolean
is_wide_float (FbDtype dtype)
{
  return fb_dtype_is_float (dtype) && fb_dtype_bits (dtype) >= 16;
}

static gboolean
can_stand_for (FbDtype found, FbDtype wanted)
{
  return found == wanted
         || ((is_wide_float (found) || found == FB_F8E8M0) && is_wide_float (wanted))
         || (fb_dtype_is_fp8 (wanted) && (fb_dtype_is_fp8 (found) || found == FB_I8));
}

static gboolean
fits (const FbNode *input, const FbDims *dims, const FbType *found)
{
  FbType wanted = { 0 };

  fb_dtype_parse (fb_json_as_string (fb_node_get_attr (input, "dtype"), ""), &wanted.dtype);
  FB_JSON_EACH (extent, fb_json_as_array (fb_node_get_attr (input, "shape")))
    if (!fb_expr_read_whole (extent, dims, &wanted.shape[wanted.rank++], NULL))
      return FALSE;
  return can_stand_for (found->dtype, wanted.dtype) && fb_tensor_file_fits (found, &wanted);
}

/* Whether the groups of a GPTQ weight lie one after another. */
static gboolean
is_in_order (const Stored *stored, const char *key, gint64 group_size)
{
  g_autoptr (FbTensor) groups = fb_tensor_file_load (stored->archive, key, NULL);

  for (gint64 i = 0; groups && i < fb_type_count (&groups->type); i++)
    if (fb_tensor_get_int (groups, i) != i / group_size)
      return FALSE;
  return groups != NULL;
}

/* Fills in the dtypes of @match. */
static gboolean
try_match (Adapting *self, const char *name, Match *match)
{
  g_autoptr (FbDims) dims = fb_dims_new ();
  FbFraction group_size = { 1, 1 };
  int count = 0;

  for (int axis = 0; axis < match->weight.rank; axis++)
    fb_dims_set (dims, schemes[match->scheme].axes[axis],
                 (FbFraction){ match->weight.shape[axis], 1 });
  fb_expr_evaluate (match->group_size, dims, &group_size, NULL);
  fb_dims_set (dims, "G", group_size);

  g_autofree char *index_key = NULL;
  const Stored *index = NULL;
  FB_EACH (FbNode, node, self->parts[match->scheme]) {
    if (node->op != &fb_op_input)
      continue;

    g_autofree char *key = name_beside (name, node->id);
    const Stored *stored = g_hash_table_lookup (self->stored, key);
    if (!stored || !fits (node, dims, &stored->type)
        || !(g_str_has_prefix (node->id, STEM) || g_str_has_suffix (name, STEM)))
      return FALSE;
    match->dtypes[count++] = stored->type.dtype;
    if (g_str_equal (node->id, GROUP_INDEX)) {
      index = stored;
      index_key = g_steal_pointer (&key);
    }
  }
  if (!index || !is_in_order (index, index_key, group_size.num))
    return TRUE;
  g_hash_table_add (self->spent, g_steal_pointer (&index_key));
  return FALSE;
}

static const Match *
intern (Adapting *self, const Match *match, const FbNode *node)
{
  GString *text = g_string_new (NULL);
  g_autofree char *shape = fb_type_format_shape (&match->weight);

  g_string_printf (text, "%u %s %d %s", match->scheme, match->group_size, match->weight.dtype,
                   fb_json_as_array (fb_node_get_attr (node, "shape")) ? "" : shape);
  for (gsize i = 0; i < G_N_ELEMENTS (match->dtypes); i++)
    g_string_append_printf (text, " %d", match->dtypes[i]);

  g_autofree char *key = g_string_free (text, FALSE);
  if (!g_hash_table_contains (self->matches, key))
    g_hash_table_insert (self->matches, g_strdup (key), g_memdup2 (match, sizeof *match));
  return g_hash_table_lookup (self->matches, key);
}

static void
mark_weight (const FbPlace *place, gpointer data)
{
  Adapting *self = data;
  const FbType *type = place->node->op == &fb_op_input ? fb_place_get_type (place, 0) : NULL;

  if (!type || !is_wide_float (type->dtype))
    return;

  g_autofree char *name = fb_path_flatten (place->path);
  const Stored *own = g_hash_table_lookup (self->stored, name);
  if (own && is_wide_float (own->type.dtype))
    return;
  for (guint scheme = 0; scheme < G_N_ELEMENTS (schemes); scheme++)
    for (gsize i = 0; i < G_N_ELEMENTS (group_sizes); i++) {
      Match match = { scheme, group_sizes[i], *type };

      if ((int)g_strv_length ((char **)schemes[scheme].axes) == type->rank
          && try_match (self, name, &match)) {
        g_hash_table_insert (self->marks, g_strdup (place->path),
                             (gpointer)intern (self, &match, place->node));
        return;
      }
    }
}

static const char *
look_up (const char *name, gpointer texts)
{
  return fb_json_get_string (texts, name, NULL);
}

static char *
substitute (const char *text, gpointer texts)
{
  return fb_expr_substitute (text, look_up, texts);
}

/* The scheme's dimensions, as expressions that hold where @weight stands. */
static JsonObject *
spell_dims (const FbNode *weight, const Match *match)
{
  JsonArray *shape = fb_json_as_array (fb_node_get_attr (weight, "shape"));
  JsonObject *texts = json_object_new ();

  for (int axis = 0; axis < match->weight.rank; axis++) {
    g_autoptr (JsonNode) number = fb_json_int (match->weight.shape[axis]);
    JsonNode *extent = shape ? fb_json_at (shape, axis) : number;
    const char *text = fb_json_as_string (extent, NULL);

    fb_json_set (texts, schemes[match->scheme].axes[axis],
                 text ? fb_json_string (text)
                      : fb_json_take_string (fb_json_format (extent, FB_JSON_LINE)));
  }
  fb_json_set (texts, "G",
               fb_json_string (fb_json_get_string (texts, match->group_size, match->group_size)));
  return texts;
}

static JsonObject *
copy_record (const FbNode *part, const char *name, JsonObject *texts)
{
  JsonObject *record = fb_json_copy (part->record),
             *inputs = part->n_wires ? json_object_new () : NULL;
  JsonObject *attrs =
    fb_attrs_map (part->attrs, (part->block ? &fb_op_block : part->op)->attrs, substitute, texts);

  for (int i = 0; inputs && i < part->n_wires; i++)
    fb_json_set (inputs, part->wires[i].port,
                 fb_json_take_string (name_beside (name, part->wires[i].source)));
  fb_json_set (record, "id", fb_json_take_string (name_beside (name, part->id)));
  fb_json_set (record, "inputs", fb_json_from_object (inputs));
  if (attrs)
    fb_json_set (record, "attrs", fb_json_from_object (attrs));
  return record;
}

/* The weight's own node becomes the result, so that all wires follow it. */
static gboolean
replace (const Adapting *self, FbNode *weight, const Match *match, GError **error)
{
  FbGraph *graph = weight->graph;
  g_autofree char *name = g_strdup (weight->id), *result = name_beside (name, RESULT);
  g_autoptr (JsonObject) texts = spell_dims (weight, match);
  int count = 0;

  if (!fb_graph_rename (graph, weight, result, error))
    return FALSE;
  FB_EACH (FbNode, part, self->parts[match->scheme]) {
    g_autofree char *id = name_beside (name, part->id);
    FbGraph *block = part->block ? fb_graph_adopt_block (graph, part->block, error) : NULL;
    FbNode *node = g_str_equal (id, result) ? weight : NULL;

    if (part->block && !block)
      return FALSE;
    if (!node && fb_graph_find (graph, id))
      return fb_fail (error, FB_ERROR_INVALID, "Another node has the id %s.", id);
    node = node ? node : &fb_graph_new_node (graph)->base;
    fb_graph_swap (graph, NODE (node), copy_record (part, name, texts), NULL);
    if (block)
      fb_graph_set_attr (graph, node, "block", fb_json_string (block->name));
    else if (part->op == &fb_op_input)
      fb_graph_set_attr (graph, node, "dtype",
                         fb_json_string (fb_dtype_name (match->dtypes[count++])));
    else if (g_str_equal (part->op_name, "dequantize") && match->weight.dtype != FB_BF16)
      fb_graph_set_attr (graph, node, "dtype",
                         fb_json_string (fb_dtype_name (match->weight.dtype)));
  }
  return TRUE;
}

/* TRUE if any tensor is narrow, or packed into integers. */
static gboolean
list_stored (Adapting *self, GPtrArray *archives)
{
  gboolean any = FALSE;

  FB_EACH (const char, archive, archives) {
    g_autoptr (GPtrArray) entries = fb_tensor_file_list (archive, NULL);

    for (guint i = 0; entries && i < entries->len; i++) {
      const FbTensorEntry *entry = entries->pdata[i];

      if (!entry->key || entry->problem)
        continue;
      any |= entry->type.dtype == FB_I32 || fb_dtype_bits (entry->type.dtype) <= 8;
      g_hash_table_insert (self->stored, g_strdup (entry->key),
                           g_memdup2 (&(Stored){ archive, entry->type }, sizeof (Stored)));
    }
  }
  return any;
}

/* The wide weights' own fills would lose their inputs. */
static void
drop_fills (FbGraph *graph, GHashTable *marks)
{
  g_autoptr (JsonObject) fills = json_object_new ();
  g_autoptr (GList) paths = g_hash_table_get_keys (marks);

  for (GList *path = paths; path; path = path->next) {
    g_autofree char *name = fb_path_flatten (path->data);

    fb_json_set (fills, name, fb_json_null ());
  }
  fb_graph_set_fills (graph, fills);
}

gboolean
fb_graph_adapt_to_checkpoint (FbGraph *graph, GPtrArray *archives, GHashTable *spent,
                              GError **error)
{
  g_auto (Adapting) self = {
    .stored = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free),
    .matches = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free),
    .marks = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL),
    .spent = spent,
  };
  gboolean ok = TRUE;

  if (!list_stored (&self, archives) || fb_graph_has_errors (graph))
    return TRUE;
  open_schemes (&self);
  fb_graph_walk (graph->root, mark_weight, &self);
  if (g_hash_table_size (self.marks) == 0)
    return TRUE;

  fb_graph_begin (graph, "Load Inputs", FB_LOADING_STEP);

  guint start = fb_graph_begin_trial (graph, NULL);
  g_autoptr (GArray) weights = fb_graph_specialize (graph, self.marks, "_quantized", NULL);
  drop_fills (graph, self.marks);
  for (FB_IN (FbMarked, marked, weights))
    ok = ok && replace (&self, marked->node, marked->mark, error);
  if (!ok) {
    g_prefix_error (error, "The checkpoint's quantised weights cannot be added to the graph. ");
    fb_graph_roll_back (graph, start);
  }
  fb_graph_end (graph);
  fb_graph_end (graph);
  return ok;
}

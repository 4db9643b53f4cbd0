#include "quantize/rewrite.h"

#include "draw/insert.h"
#include "graph/block.h"
#include "graph/edit.h"
#include "graph/specialize.h"

#define LABEL "Quantise"
#define MERGE_KEY "quantize"
/* A tensor of zeros still needs a global scale that one can divide by. */
#define LEAST_GLOBAL_SCALE 1e-30

typedef struct {
  const FbQuantRecipe *recipe;
  FbGraph *global_scale; /* the definition, once it is needed */
  GHashTable *made;      /* the dequantize node for each operand, which products may share */
} Rewrite;

/* The wire and the port's name as the product's node has them, before any edit. */
typedef struct {
  FbNode *product;
  char *port, *source;
  int slot;
  gboolean is_weight;
  FbDtype dtype;
} Operand;

static void
operand_clear (Operand *operand)
{
  g_free (operand->port);
  g_free (operand->source);
}

/* New nodes cannot make a cycle, and looking for one would take a pass over the graph each time. */
static void
wire (FbNode *to, const char *port, const char *source)
{
  JsonObject *inputs = fb_json_copy (fb_json_get_object (to->record, "inputs"));

  fb_json_set (inputs, port, fb_json_string (source));
  fb_graph_set_node_key (to->graph, to, "inputs", fb_json_from_object (inputs));
}

static FbNode *
add_reader (FbGraph *graph, const char *op, const char *id, const char *port, const char *source,
            JsonObject *attrs)
{
  FbNode *node = fb_graph_add (graph, op, id, attrs);

  wire (node, port, source);
  return node;
}

static FbGraph *
define_global_scale (FbGraph *graph, int range)
{
  FbGraph *block = fb_graph_add_block (graph, "global_scale");

  fb_graph_set_key (block, "note",
                    fb_json_string ("One scale for the whole tensor, which brings the scales of "
                                    "its blocks into their dtype's range."));
  fb_graph_add (block, "argument", "x", NULL);
  add_reader (
    block, "reduce", "amax", "x", "x",
    fb_json_object ("mode", fb_json_string ("amax"), "dtype", fb_json_string ("f32"), NULL));
  fb_graph_add (block, "constant", "range", fb_json_object ("value", fb_json_int (range), NULL));
  wire (add_reader (block, "div", "share", "a", "amax", NULL), "b", "range");
  add_reader (block, "clamp", "positive", "x", "share",
              fb_json_object ("min", fb_json_real (LEAST_GLOBAL_SCALE), NULL));
  add_reader (block, "output", "scale", "x", "positive", NULL);
  return block;
}

static JsonNode *
write_block (const FbQuantRecipe *recipe, const Operand *operand)
{
  FbScaleBlock block = operand->is_weight ? recipe->weights : recipe->activations;
  gint64 of_a[] = { block.across, block.along }, of_b[] = { block.along, block.across };

  return recipe->is_per_tensor ? NULL : fb_json_ints (operand->slot == 0 ? of_a : of_b, 2);
}

static FbNode *
add_part (const Operand *operand, const char *op, const char *part, const char *source,
          JsonObject *attrs)
{
  g_autofree char *id = g_strdup_printf ("%s.%s_%s", operand->product->id,
                                         operand->is_weight ? "weight" : "input", part);

  return add_reader (operand->product->graph, op, id, "x", source, attrs);
}

static FbNode *
add_pair (Rewrite *self, const Operand *operand)
{
  const FbQuantRecipe *recipe = self->recipe;
  FbGraph *graph = operand->product->graph;
  FbNode *global = NULL;

  if (recipe->global_range) {
    if (!self->global_scale)
      self->global_scale = define_global_scale (graph, recipe->global_range);
    global = add_part (
      operand, "block", "scale", operand->source,
      fb_json_object ("block", fb_json_string (fb_block_get_name (self->global_scale)), NULL));
  }

  FbNode *narrow = add_part (operand, "quantize", "q", operand->source,
                             fb_json_object ("dtype", fb_json_string (recipe->dtype), "block",
                                             write_block (recipe, operand), "scale_dtype",
                                             fb_json_string (recipe->scale_dtype), NULL));
  /* bf16 is the default. */
  const char *dtype = operand->dtype == FB_BF16 ? NULL : fb_dtype_name (operand->dtype);
  FbNode *wide = add_part (
    operand, "dequantize", "dq", narrow->id,
    fb_json_object ("block", write_block (recipe, operand), "dtype", fb_json_string (dtype), NULL));
  g_autofree char *scale = g_strconcat (narrow->id, ":scale", NULL);

  wire (wide, "scale", scale);
  if (global) {
    wire (narrow, "global_scale", global->id);
    wire (wide, "global_scale", global->id);
  }
  return wide;
}

static void
quantize_operand (Rewrite *self, const Operand *operand)
{
  FbGraph *graph = operand->product->graph;
  g_autofree char *key =
    g_strdup_printf ("%p %d %s", (void *)graph, operand->slot, operand->source);
  FbNode *wide = g_hash_table_lookup (self->made, key);

  if (!wide) {
    wide = add_pair (self, operand);
    g_hash_table_insert (self->made, g_steal_pointer (&key), wide);
  }
  wire (operand->product, operand->port, wide->id);
}

static void
quantize_product (Rewrite *self, FbNode *node, const FbProduct *product)
{
  for (int slot = 0; slot < 2; slot++) {
    const FbWire *old = fb_node_get_wire (node, slot);
    gboolean is_weight = slot == product->weight_slot;
    Operand operand = { node,
                        g_strdup (old->port),
                        g_strdup (old->source),
                        slot,
                        is_weight,
                        is_weight ? product->weight.dtype : product->activations };

    if (is_weight || self->recipe->has_activations)
      quantize_operand (self, &operand);
    operand_clear (&operand);
  }
}

/* Products that get the same nodes have the same mark: the first of them. */
static GHashTable *
mark_products (const FbQuantRecipe *recipe, GPtrArray *products)
{
  GHashTable *marks = g_hash_table_new (g_str_hash, g_str_equal);
  g_autoptr (GPtrArray) kinds = g_ptr_array_new ();

  FB_EACH (FbProduct, product, products) {
    FbProduct *mark = product;

    FB_EACH (FbProduct, kind, kinds)
      if (kind->weight_slot == product->weight_slot && kind->weight.dtype == product->weight.dtype
          && (!recipe->has_activations || kind->activations == product->activations))
        mark = kind;
    if (mark == product)
      g_ptr_array_add (kinds, product);
    g_hash_table_insert (marks, product->path, mark);
  }
  return marks;
}

gboolean
fb_graph_quantize (FbGraph *graph, const FbQuantRecipe *recipe, GPtrArray *products,
                   GPtrArray *parted, GError **error)
{
  FbGraph *root = fb_graph_get_root (graph);
  g_autoptr (GHashTable) marks = mark_products (recipe, products);
  g_autoptr (GHashTable) made = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  g_autofree char *suffix = g_strdelimit (g_strconcat ("_", recipe->name, NULL), "-", '_');
  Rewrite self = { recipe, NULL, made };

  if (!fb_graph_check (root, error))
    return FALSE;
  fb_graph_seal (root);
  fb_graph_begin (root, LABEL, MERGE_KEY);
  g_autoptr (GArray) nodes = fb_graph_specialize (root, marks, suffix, parted);
  for (FB_IN (FbMarked, marked, nodes))
    quantize_product (&self, marked->node, marked->mark);
  fb_graph_end (root);
  if (!fb_graph_check (root, error)) {
    g_prefix_error (error, "The graph cannot be quantised as it is. ");
    fb_graph_undo (root);
    return FALSE;
  }

  /* The new nodes have a size only now that they have types. */
  fb_graph_begin (root, LABEL, MERGE_KEY);
  fb_layout_insert (root);
  fb_graph_end (root);
  fb_graph_seal (root);
  return TRUE;
}

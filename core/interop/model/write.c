/* The graph file of an outline. */
#include "interop/model/outline.h"

#include "graph/graph.h"

#include <string.h>

typedef struct {
  FbModelOutline *outline;
  FbOutlineBlock *block;
  const char *weights_path;
  GHashTable *literals; /* ids, by term */
} Writer;

static JsonObject *
add_node (Writer *writer, const char *id, const char *op, JsonObject *inputs, JsonObject *attrs)
{
  JsonObject *node =
    fb_json_object ("id", fb_json_string (id), "op", fb_json_string (op), "inputs",
                    fb_json_from_object (inputs), "attrs", fb_json_from_object (attrs), NULL);

  for (const char *const *key = (const char *const[]){ "inputs", "attrs", NULL }; *key; key++)
    if (fb_json_get (node, *key) && json_object_get_size (fb_json_get_object (node, *key)) == 0)
      json_object_remove_member (node, *key);
  json_array_add_object_element (writer->block->nodes, node);
  return node;
}

static JsonNode *
write_dtype (FbDtype dtype)
{
  return fb_json_string (fb_dtype_name (dtype));
}

/* Each block has its own. */
static const char *
write_literal (Writer *writer, FbSym *term)
{
  const char *id = g_hash_table_lookup (writer->literals, term);

  if (!id) {
    id = fb_model_outline_take_id (writer->outline, writer->block, "constant");
    g_hash_table_insert (writer->literals, term, (char *)id);
    add_node (writer, id, "constant", NULL,
              fb_json_object ("value", fb_sym_literal_to_json (term), "dtype",
                              term->is_weak ? NULL : write_dtype (term->dtype), NULL));
  }
  return id;
}

static const char *
find_id (GPtrArray *terms, GPtrArray *ids, const FbSym *term)
{
  guint index = 0;

  return g_ptr_array_find (terms, term, &index) ? ids->pdata[index] : NULL;
}

static JsonNode *
write_wire (Writer *writer, FbSym *term)
{
  FbOutlineBlock *block = writer->block;

  if (term->kind == FB_SYM_LITERAL)
    return fb_json_string (write_literal (writer, term));

  const FbOutlinePlace *place = fb_model_outline_locate (writer->outline, term);
  const FbOutlineBlock *child = place->home;

  if (child == block)
    return fb_json_take_string (
      g_strconcat (place->id, term->kind == FB_SYM_PORT ? ":" : NULL, term->name, NULL));
  if (fb_model_outline_common (place->home, block) != block)
    return fb_json_string (find_id (block->arguments, block->argument_ids, term));
  while (child->parent != block)
    child = child->parent;

  const char *port = find_id (child->results, child->result_ids, term);
  int stem =
    (int)(child->first_pass ? strrchr (child->id, '.') - child->id : (gssize)strlen (child->id));

  if (child->first_pass && child->last_pass != child)
    return fb_json_take_string (
      g_strdup_printf ("%.*s/%s/%s", stem, child->id, child->id + stem + 1, port));
  return fb_json_take_string (child->results->len == 1
                                ? g_strndup (child->id, stem)
                                : g_strdup_printf ("%.*s:%s", stem, child->id, port));
}

/* From the top level, whose repeats must have been found. */
static JsonNode *
write_path (const FbModelOutline *outline, const FbSym *term)
{
  const FbOutlinePlace *place = fb_model_outline_locate (outline, term);
  GString *path = g_string_new (place->id);

  for (const FbOutlineBlock *block = place->home; block->parent; block = block->parent) {
    g_string_prepend (g_string_prepend_c (path, '/'), block->id);
    if (block->first_pass)
      path->str[strrchr (block->id, '.') - block->id] = '/';
  }
  return fb_json_take_string (g_string_free (path, FALSE));
}

static gboolean
is_updated (const FbSym *term)
{
  for (FB_IN (FbModelOutput, output, term->model->outputs))
    if (output->updates == term)
      return TRUE;
  return FALSE;
}

static void
write_source (Writer *writer, FbSym *term, const char *id)
{
  gboolean is_stored = term->kind == FB_SYM_STORED;
  JsonNode *fill =
    is_stored && (term->stored.bytes || term->stored.path)
      ? fb_json_from_object (fb_json_object ("kind", fb_json_string ("file"), "path",
                                             fb_json_string (writer->weights_path), NULL))
      : fb_model_outline_choose_fill (writer->outline, term);

  add_node (writer, id, "input", NULL,
            fb_json_object (
              "dtype", write_dtype (term->dtype), "shape", fb_shape_to_json (term->shape), "layout",
              term->channels_last ? fb_json_string ("channels_last") : NULL, "weight",
              is_stored && !is_updated (term) ? fb_json_bool (TRUE) : NULL, "fill", fill, NULL));
}

static void
write_term (Writer *writer, FbSym *term)
{
  const char *id = fb_model_outline_locate (writer->outline, term)->id;

  if (!term->op) {
    write_source (writer, term, id);
    return;
  }

  JsonObject *inputs = json_object_new ();
  for (int i = 0; i < term->n_in; i++)
    fb_json_set (inputs, term->ports[i], write_wire (writer, term->in[i]));

  JsonObject *node =
    add_node (writer, id, term->op, inputs, term->attrs ? json_object_ref (term->attrs) : NULL);
  if (term->note)
    fb_json_set (node, "note",
                 fb_json_take_string (g_strdup_printf ("Not imported: %s.", term->note)));
}

static void
write_instance (Writer *writer, const FbOutlineBlock *child)
{
  if (child->first_pass && child->first_pass != child)
    return;

  g_autofree char *id = g_strdup (child->id);
  JsonObject *inputs = json_object_new ();
  JsonObject *attrs = fb_json_object ("block", fb_json_string (child->definition), NULL);

  for (guint i = 0; i < child->arguments->len; i++)
    fb_json_set (inputs, child->argument_ids->pdata[i],
                 write_wire (writer, child->arguments->pdata[i]));
  if (child->first_pass) {
    gint64 first = fb_module_path_number (child->id);

    *strrchr (id, '.') = '\0';
    json_object_set_int_member (attrs, "repeat",
                                fb_module_path_number (child->last_pass->id) - first + 1);
    fb_json_set (attrs, "first", first ? fb_json_int (first) : NULL);
    fb_json_set (attrs, "carry",
                 child->carry ? fb_json_from_object (json_object_ref (child->carry)) : NULL);
  }
  fb_json_set (attrs, "dims",
               child->dims ? fb_json_from_object (json_object_ref (child->dims)) : NULL);
  add_node (writer, id, "block", inputs, attrs);
}

/* After what it is used for, which is the same in each layer. */
static const char *
name_argument (const FbModelOutline *outline, FbOutlineBlock *block, const FbSym *term)
{
  static const char *const telling[] = { "cos", "sin", "mask", "bias", "cond", "indices", NULL };

  if (term->kind == FB_SYM_INPUT
      && (!fb_dtype_is_float (term->dtype) || fb_module_path_number (block->id) < 0))
    return term->name;
  if (term->kind == FB_SYM_STORED)
    return "shared";

  const FbOutlinePlace *place = fb_model_outline_locate (outline, term);
  if (term->kind == FB_SYM_PORT && term->in[0]->kind == FB_SYM_NODE)
    return term->name;
  return place->reader && g_strv_contains (telling, place->reader_port) ? place->reader_port : "x";
}

static void
write_results (Writer *writer)
{
  FbOutlineBlock *block = writer->block;

  FB_EACH (FbSym, term, block->results) {
    const char *id = fb_model_outline_take_id (writer->outline, block, "y");

    g_ptr_array_add (block->result_ids, (char *)id);
    add_node (writer, id, "output", fb_json_object ("x", write_wire (writer, term), NULL), NULL);
  }
  if (block->parent)
    return;
  for (FB_IN (FbModelOutput, output, writer->outline->model->outputs))
    if (output->updates)
      add_node (writer, output->name, "output",
                fb_json_object ("x", write_path (writer->outline, output->term), NULL),
                fb_json_object ("updates", write_path (writer->outline, output->updates), NULL));
    else
      add_node (writer, output->name, "output",
                fb_json_object ("x", write_wire (writer, output->term), NULL), NULL);
}

static void
write_block (FbModelOutline *outline, FbOutlineBlock *block, const char *weights_path)
{
  g_autoptr (GHashTable) literals = g_hash_table_new (NULL, NULL);
  g_autoptr (GHashTable) written = g_hash_table_new (NULL, NULL);
  Writer writer = { outline, block, weights_path, literals };
  guint next_child = 0;

  block->nodes = json_array_new ();
  fb_model_outline_find_repeats (outline, block);
  FB_EACH (FbSym, term, block->arguments) {
    const char *id =
      fb_model_outline_take_id (outline, block, name_argument (outline, block, term));

    g_ptr_array_add (block->argument_ids, (char *)id);
    add_node (&writer, id, "argument", NULL, NULL);
  }
  /* A stored tensor stands before its first reader, wherever the model listed it. */
  for (guint i = 0; i <= block->terms->len; i++) {
    FbSym *term = i < block->terms->len ? block->terms->pdata[i] : NULL;

    for (; next_child < block->children->len; next_child++) {
      const FbOutlineBlock *child = block->children->pdata[next_child];

      if (term && child->order > term->order)
        break;
      write_instance (&writer, child);
    }
    for (int j = 0; term && j < term->n_in; j++)
      if (term->in[j]->kind == FB_SYM_STORED
          && fb_model_outline_locate (outline, term->in[j])->home == block
          && g_hash_table_add (written, term->in[j]))
        write_term (&writer, term->in[j]);
    if (term && term->kind != FB_SYM_STORED)
      write_term (&writer, term);
  }
  FB_EACH (FbSym, term, block->terms)
    if (term->kind == FB_SYM_STORED && g_hash_table_add (written, term))
      write_term (&writer, term);
  write_results (&writer);
}

JsonObject *
fb_model_outline_write (FbModelOutline *outline, const char *weights_path)
{
  g_autoptr (JsonObject) definitions = json_object_new ();
  g_autoptr (JsonObject) dims = json_object_new ();
  FbOutlineBlock *graph = outline->blocks->pdata[0];

  for (int height = 0; height < graph->height; height++) {
    g_autoptr (GPtrArray) level = g_ptr_array_new ();

    FB_EACH (FbOutlineBlock, block, outline->blocks)
      if (block->height == height) {
        write_block (outline, block, weights_path);
        g_ptr_array_add (level, block);
      }
    fb_model_outline_share (outline, level, definitions);
  }
  write_block (outline, graph, weights_path);
  FB_EACH (FbDimension, dimension, fb_symint_pool_get_dimensions (outline->model->sizes))
    if (!dimension->meaning)
      json_object_set_int_member (dims, dimension->name, dimension->value);
  return fb_json_object (
    "fuseboard", fb_json_int (FB_FORMAT_VERSION), "note", fb_json_string (outline->model->note),
    "dims", json_object_get_size (dims) ? fb_json_from_object (json_object_ref (dims)) : NULL,
    "blocks", graph->height ? fb_json_from_object (json_object_ref (definitions)) : NULL, "nodes",
    fb_json_from_array (json_array_ref (graph->nodes)), NULL);
}

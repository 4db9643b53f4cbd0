/* Which terms a graph needs, and what enters and leaves each block. */
#include "interop/model/outline.h"

#include <string.h>

/* A constant that takes more nodes than this to compute is stored, unless it is large. */
#define MAX_CONSTANT_NODES 4
#define MAX_STORED_CONSTANT (1 << 20)

const char *
fb_module_path_within (const char *path, const char *prefix)
{
  gsize length = strlen (prefix);

  if (length == 0)
    return path;
  return strncmp (path, prefix, length) == 0 && path[length] == '.' && path[length + 1]
           ? path + length + 1
           : NULL;
}

gint64
fb_module_path_number (const char *path)
{
  const char *dot = strrchr (path, '.'), *digits = dot ? dot + 1 : path;
  guint64 number = 0;

  return g_ascii_string_to_unsigned (digits, 10, 0, G_MAXINT32, &number, NULL)
             && (digits[0] != '0' || !digits[1])
           ? (gint64)number
           : -1;
}

static gboolean
is_constant (const FbSym *term)
{
  return !term->varies && !term->has_weights;
}

static int
count_nodes (const FbSym *term, int limit)
{
  int count = term->n_in > 0;

  for (int i = 0; i < term->n_in && count <= limit; i++)
    count += count_nodes (term->in[i], limit - count);
  return count;
}

/* What stands for @term in the graph. With @folds, a constant may be worked out. */
static FbSym *
resolve (FbSym *term, gboolean folds)
{
  FbModel *model = term->model;

  /* The file has no rank 0, so there these reshapes do nothing. */
  while (term->replacement
         || (fb_sym_is (term, "reshape") && term->shape.rank + term->in[0]->shape.rank == 1))
    term = term->replacement ? term->replacement : term->in[0];
  if (!folds || !is_constant (term) || fb_sym_is (term, "expand")
      || fb_sym_count (term) > MAX_STORED_CONSTANT
      || count_nodes (term, MAX_CONSTANT_NODES) <= MAX_CONSTANT_NODES)
    return term;

  g_autoptr (FbTensor) values = fb_sym_evaluate (term, FALSE);
  if (!values)
    return term;
  term->replacement = fb_sym_tensor (model, values, term->shape);
  term->replacement->order = MIN (term->replacement->order, term->order);
  return term->replacement;
}

static int
compare_order (gconstpointer first, gconstpointer second)
{
  const FbSym *a = *(FbSym *const *)first, *b = *(FbSym *const *)second;

  return a->order != b->order ? (int)a->order - (int)b->order : (int)a->id - (int)b->id;
}

GPtrArray *
fb_model_outline_list_terms (FbModel *model)
{
  g_autoptr (GHashTable) seen = g_hash_table_new (NULL, NULL);
  GPtrArray *terms = g_ptr_array_new ();

  FB_EACH (FbSym, input, model->inputs)
    if (g_hash_table_add (seen, input))
      g_ptr_array_add (terms, input);
  for (FB_IN (FbModelOutput, output, model->outputs))
    if (g_hash_table_add (seen, output->term = resolve (output->term, TRUE)))
      g_ptr_array_add (terms, output->term);
  for (guint i = 0; i < terms->len; i++) {
    FbSym *term = terms->pdata[i];
    gboolean folds = !is_constant (term) || fb_sym_is (term, "expand");

    for (int j = 0; j < term->n_in; j++) {
      if (term->kind != FB_SYM_PORT)
        term->in[j] = resolve (term->in[j], folds);
      if (g_hash_table_add (seen, term->in[j]))
        g_ptr_array_add (terms, term->in[j]);
    }
  }
  g_ptr_array_sort (terms, compare_order);
  return terms;
}

FbOutlinePlace *
fb_model_outline_locate (const FbModelOutline *outline, const FbSym *term)
{
  return &outline->places[(term->kind == FB_SYM_PORT ? term->in[0] : term)->id];
}

FbOutlineBlock *
fb_model_outline_common (FbOutlineBlock *a, FbOutlineBlock *b)
{
  while (a != b)
    if (a->depth > b->depth)
      a = a->parent;
    else
      b = b->parent;
  return a;
}

static void
add_once (GPtrArray *terms, FbSym *term)
{
  if (!g_ptr_array_find (terms, term, NULL))
    g_ptr_array_add (terms, term);
}

static void
route (FbModelOutline *outline, FbSym *term, FbOutlineBlock *to)
{
  if (term->kind == FB_SYM_LITERAL)
    return;

  FbOutlineBlock *from = fb_model_outline_locate (outline, term)->home;
  const FbOutlineBlock *common = fb_model_outline_common (from, to);

  for (; to != common; to = to->parent)
    add_once (to->arguments, term);
  for (; from != common; from = from->parent)
    add_once (from->results, term);
}

static void
connect_blocks (FbModelOutline *outline)
{
  FB_EACH (FbSym, term, outline->terms) {
    FbOutlineBlock *home = fb_model_outline_locate (outline, term)->home;

    for (int i = 0; term->kind != FB_SYM_PORT && i < term->n_in; i++)
      route (outline, term->in[i], home);
  }
  /* A cache's next value is read by its path, so that the layers around it need no port for it. */
  for (FB_IN (FbModelOutput, output, outline->model->outputs))
    if (!output->updates)
      route (outline, output->term, outline->blocks->pdata[0]);
  FB_EACH (FbOutlineBlock, block, outline->blocks)
    g_ptr_array_sort (block->results, compare_order);
}

static void
free_block (gpointer data)
{
  FbOutlineBlock *block = data;
  GPtrArray *arrays[] = { block->children,     block->terms,      block->arguments, block->results,
                          block->argument_ids, block->result_ids, block->extents };

  for (gsize i = 0; i < G_N_ELEMENTS (arrays); i++)
    g_ptr_array_unref (arrays[i]);
  g_clear_pointer (&block->nodes, json_array_unref);
  g_clear_pointer (&block->dims, json_object_unref);
  g_clear_pointer (&block->carry, json_object_unref);
  g_free (block);
}

FbModelOutline *
fb_model_outline_new (FbModel *model)
{
  FbModelOutline *outline = g_new0 (FbModelOutline, 1);

  outline->model = model;
  outline->terms = fb_model_outline_list_terms (model);
  outline->places = g_new0 (FbOutlinePlace, model->next_id);
  outline->blocks = g_ptr_array_new_with_free_func (free_block);
  outline->flat_names = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  FB_EACH (FbSym, term, outline->terms)
    for (int i = 0; term->kind != FB_SYM_PORT && i < term->n_in; i++) {
      FbOutlinePlace *place = fb_model_outline_locate (outline, term->in[i]);

      if (!place->reader) {
        place->reader = term;
        place->reader_port = term->ports[i];
      }
    }
  fb_model_outline_hoist (outline);
  fb_model_outline_choose_blocks (outline);
  fb_model_outline_name (outline);
  connect_blocks (outline);
  return outline;
}

void
fb_model_outline_free (FbModelOutline *outline)
{
  g_ptr_array_unref (outline->terms);
  g_ptr_array_unref (outline->blocks);
  g_hash_table_unref (outline->flat_names);
  g_free (outline->places);
  g_free (outline);
}

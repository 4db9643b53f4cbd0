/* Which modules become blocks. The others are dissolved into the block around them. */
#include "interop/model/outline.h"

#include <string.h>

/* A module with fewer ops than this, such as a linear layer, reads better in the open. */
#define FEWEST_OPS 3
/* One with this share of all ops is only a wrapper. */
#define WRAPPER_SHARE 0.8

typedef struct _Item Item;

/* A module or a term, in the graph that the block around it would have. */
struct _Item {
  FbModuleCall *scope;
  Item *parent;
  GPtrArray *children;
  int n_ops;
  gboolean is_block;
  FbOutlineBlock *block;

  GPtrArray *sources;
  enum { UNSEEN, OPEN, DONE } state;
  guint next;
};

typedef struct {
  FbModelOutline *outline;
  GHashTable *items; /* by scope or term */
  Item *root;
} Tree;

static void
free_item (gpointer data)
{
  Item *item = data;

  g_ptr_array_unref (item->children);
  g_ptr_array_unref (item->sources);
  g_free (item);
}

static Item *
add_item (Tree *tree, gpointer key, Item *parent)
{
  Item *item = g_new0 (Item, 1);

  *item = (Item){ .parent = parent, .children = g_ptr_array_new (), .sources = g_ptr_array_new () };
  g_hash_table_insert (tree->items, key, item);
  return item;
}

static Item *
get_module (Tree *tree, FbModuleCall *scope)
{
  Item *item = g_hash_table_lookup (tree->items, scope);

  if (!item) {
    item = add_item (tree, scope, scope->parent ? get_module (tree, scope->parent) : NULL);
    item->scope = scope;
    item->is_block = TRUE;
    if (item->parent)
      g_ptr_array_add (item->parent->children, item);
  }
  return item;
}

static Item *
get_block_around (const Item *item)
{
  Item *around = item->parent;

  while (around && !around->is_block)
    around = around->parent;
  return around;
}

static gboolean
is_computed (const FbSym *term)
{
  return term->kind == FB_SYM_NODE || term->kind == FB_SYM_FOREIGN;
}

static gboolean
counts_as_op (const FbSym *term)
{
  static const char *const views[] = { "reshape", "transpose", "expand", "slice", "cast", NULL };

  return is_computed (term) && !g_strv_contains (views, term->op);
}

/* Appends the blocks that stand directly in @module. */
static void
list_blocks (const Item *module, GPtrArray *found)
{
  FB_EACH (Item, child, module->children)
    if (child->is_block)
      g_ptr_array_add (found, child);
    else
      list_blocks (child, found);
}

static gboolean
is_worth_a_block (const Item *module)
{
  g_autoptr (GPtrArray) inner = g_ptr_array_new ();
  const char *path = module->scope->path;
  int n_listed = 0;

  list_blocks (module, inner);
  FB_EACH (Item, child, inner) {
    const char *name = fb_module_path_within (child->scope->path, path);

    /* A repeat needs a name before its numbers. */
    if (name && g_ascii_isdigit (*name))
      return FALSE;
    if (fb_module_path_number (child->scope->path) >= 0)
      n_listed += child->n_ops;
  }
  /* A module that holds nothing but a list of layers adds only a level to go through. */
  return module->n_ops >= FEWEST_OPS
         && (n_listed < module->n_ops || fb_module_path_number (path) >= 0);
}

static void
choose_below (Item *module)
{
  FB_EACH (Item, child, module->children) {
    choose_below (child);
    child->is_block = is_worth_a_block (child);
  }
}

/* Flat names follow paths, so a block cannot stand in one that its path does not pass through. */
static void
dissolve_strays (Item *module)
{
  FB_EACH (Item, child, module->children) {
    child->is_block &=
      fb_module_path_within (child->scope->path, get_block_around (child)->scope->path) != NULL;
    dissolve_strays (child);
  }
}

static gboolean
dissolve_wrapper (Item *root)
{
  g_autoptr (GPtrArray) inner = g_ptr_array_new ();

  list_blocks (root, inner);
  FB_EACH (Item, child, inner)
    if (child->n_ops >= WRAPPER_SHARE * root->n_ops
        && fb_module_path_number (child->scope->path) < 0) {
      child->is_block = FALSE;
      return TRUE;
    }
  return FALSE;
}

static void
add_dependence (Item *reader, Item *source)
{
  for (; get_block_around (reader); reader = get_block_around (reader))
    for (Item *other = source; get_block_around (other); other = get_block_around (other))
      if (get_block_around (other) == get_block_around (reader)) {
        if (other != reader)
          g_ptr_array_add (reader->sources, other);
        return;
      }
}

/* Goes through what @start depends on, and dissolves a block on each cycle that it meets. */
static gboolean
break_cycles_from (Item *start)
{
  g_autoptr (GPtrArray) path = g_ptr_array_new ();
  gboolean has_broken = FALSE;

  g_ptr_array_add (path, start);
  while (path->len > 0) {
    Item *item = path->pdata[path->len - 1];
    Item *source = item->next < item->sources->len ? item->sources->pdata[item->next++] : NULL;

    item->state = source ? OPEN : DONE;
    if (!source)
      g_ptr_array_set_size (path, (int)path->len - 1);
    else if (source->state == UNSEEN)
      g_ptr_array_add (path, source);
    for (guint i = path->len; source && source->state == OPEN && i > 0; i--) {
      Item *member = path->pdata[i - 1];

      if (member->scope) {
        has_broken = TRUE;
        member->is_block = FALSE;
        break;
      }
    }
  }
  return has_broken;
}

/* A module that is left and entered again would be an instance that reads its own result. */
static gboolean
break_cycles (Tree *tree)
{
  g_autoptr (GList) all = g_hash_table_get_values (tree->items);
  gboolean has_broken = FALSE;

  for (GList *at = all; at; at = at->next) {
    Item *item = at->data;

    g_ptr_array_set_size (item->sources, 0);
    item->state = UNSEEN;
    item->next = 0;
  }
  FB_EACH (FbSym, term, tree->outline->terms)
    for (int i = 0; is_computed (term) && i < term->n_in; i++) {
      FbSym *source = term->in[i]->kind == FB_SYM_PORT ? term->in[i]->in[0] : term->in[i];

      if (is_computed (source))
        add_dependence (g_hash_table_lookup (tree->items, term),
                        g_hash_table_lookup (tree->items, source));
    }
  FB_EACH (FbSym, term, tree->outline->terms)
    for (Item *item = g_hash_table_lookup (tree->items, term); item; item = item->parent)
      if (item->state == UNSEEN)
        has_broken |= break_cycles_from (item);
  return has_broken;
}

static FbOutlineBlock *
get_block (Tree *tree, Item *module, guint order)
{
  if (module->block)
    return module->block;

  Item *around = get_block_around (module);
  FbOutlineBlock *parent = around ? get_block (tree, around, order) : NULL;
  FbOutlineBlock *block = module->block = g_new0 (FbOutlineBlock, 1);
  GPtrArray **arrays[] = { &block->children,  &block->terms,   &block->arguments,
                           &block->results,   &block->extents, &block->argument_ids,
                           &block->result_ids };

  for (gsize i = 0; i < G_N_ELEMENTS (arrays); i++)
    *arrays[i] = g_ptr_array_new ();
  block->scope = module->scope;
  block->parent = parent;
  block->order = order;
  g_ptr_array_add (tree->outline->blocks, block);
  if (parent) {
    block->depth = parent->depth + 1;
    g_ptr_array_add (parent->children, block);
  }
  for (FbOutlineBlock *above = parent; above; above = above->parent)
    above->height = MAX (above->height, block->depth - above->depth);
  return block;
}

void
fb_model_outline_choose_blocks (FbModelOutline *outline)
{
  g_autoptr (GHashTable) items = g_hash_table_new_full (NULL, NULL, NULL, free_item);
  Tree tree = { outline, items };

  tree.root = get_module (&tree, outline->model->root);
  FB_EACH (FbSym, term, outline->terms) {
    Item *item =
      is_computed (term) ? add_item (&tree, term, get_module (&tree, term->scope)) : NULL;

    for (; item && counts_as_op (term); item = item->parent)
      item->n_ops++;
  }
  choose_below (tree.root);
  while (dissolve_wrapper (tree.root))
    ;
  dissolve_strays (tree.root);
  while (break_cycles (&tree))
    ;

  FbOutlineBlock *graph = get_block (&tree, tree.root, 0);
  FB_EACH (FbSym, term, outline->terms)
    if (is_computed (term))
      fb_model_outline_locate (outline, term)->home =
        get_block (&tree, get_block_around (g_hash_table_lookup (items, term)), term->order);
    else if (term->kind == FB_SYM_INPUT)
      fb_model_outline_locate (outline, term)->home = graph;
}

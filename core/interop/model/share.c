/* Blocks of one structure share a definition, whose dimensions are the extents in which they
 * differ. Equal ones in a row become a repeat. */
#include "interop/model/outline.h"

#include <inttypes.h>
#include <string.h>

/* Appends @node to @signature, but for the sizes, which go to @extents. */
static void
describe (JsonNode *node, gboolean holds_sizes, GString *signature, GPtrArray *extents)
{
  static const char *const sized[] = { "shape", "slices", "pads", "dims", NULL };

  if (JSON_NODE_HOLDS_OBJECT (node)) {
    FB_JSON_EACH_MEMBER (key, member, fb_json_as_object (node)) {
      fb_json_append_string (signature, key);
      describe (member, holds_sizes || g_strv_contains (sized, key), signature, extents);
    }
    g_string_append_c (signature, '}');
  } else if (JSON_NODE_HOLDS_ARRAY (node) && holds_sizes) {
    g_string_append_c (signature, '[');
    FB_JSON_EACH (entry, fb_json_as_array (node))
      describe (entry, holds_sizes, signature, extents);
    g_string_append_c (signature, ']');
  } else if (holds_sizes && !JSON_NODE_HOLDS_NULL (node)) {
    g_ptr_array_add (extents, node);
    g_string_append_c (signature, '#');
  } else {
    fb_json_append (signature, node);
  }
}

static char *
describe_block (FbOutlineBlock *block)
{
  GString *signature = g_string_new (block->scope->class_name);

  FB_JSON_EACH_OBJECT (node, block->nodes)
    FB_JSON_EACH_MEMBER (key, member, node)
      if (g_str_equal (key, "attrs") && !fb_json_get (node, "note"))
        describe (member, FALSE, signature, block->extents);
      else
        fb_json_append (signature, member);
  return g_string_free (signature, FALSE);
}

static JsonNode *
get_extent (GPtrArray *group, guint member, guint index)
{
  return ((FbOutlineBlock *)group->pdata[member])->extents->pdata[index];
}

/* json_node_copy would share the value, which is later changed in place. */
static JsonNode *
copy_extent (JsonNode *extent)
{
  const char *text = fb_json_as_string (extent, NULL);

  return text ? fb_json_string (text) : fb_json_int (fb_json_as_int (extent, 0));
}

/* Extent @index as an expression of the dimension @name, which is extent @base, or NULL. */
static char *
relate (GPtrArray *group, guint index, guint base, const char *name)
{
  gint64 above = fb_json_as_int (get_extent (group, 0, index), 0);
  gint64 below = fb_json_as_int (get_extent (group, 0, base), 0);
  gboolean are_equal = TRUE;
  gboolean are_in_step = above > 0 && below > 0 && (above % below == 0 || below % above == 0);

  for (guint i = 0; i < group->len; i++) {
    JsonNode *a = get_extent (group, i, index), *b = get_extent (group, i, base);

    are_equal &= json_node_equal (a, b);
    are_in_step &=
      fb_json_as_int (a, 0) > 0
      && (__int128)fb_json_as_int (a, 0) * below == (__int128)fb_json_as_int (b, 0) * above;
  }
  if (are_equal || !are_in_step)
    return are_equal ? g_strdup (name) : NULL;
  return above > below ? g_strdup_printf ("%" PRId64 "*%s", above / below, name)
                       : g_strdup_printf ("%s/%" PRId64, name, below / above);
}

static char *
add_dimension (const FbModelOutline *outline, GPtrArray *group, guint index)
{
  const FbOutlineBlock *first = group->pdata[0];
  char *name = NULL;

  for (int number = 1;
       !name || fb_json_get (first->dims, name)
       || fb_dims_get (fb_symint_pool_get_values (outline->model->sizes), name, NULL);
       number++) {
    g_free (name);
    name = g_strdup_printf ("D%d", number);
  }
  FB_EACH (FbOutlineBlock, block, group) {
    block->dims = block->dims ? block->dims : json_object_new ();
    fb_json_set (block->dims, name, copy_extent (block->extents->pdata[index]));
  }
  return name;
}

/* Rewrites the nodes of the first of @group so that they serve all. */
static void
generalise (const FbModelOutline *outline, GPtrArray *group)
{
  const FbOutlineBlock *first = group->pdata[0];
  g_autoptr (GPtrArray) texts = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GArray) bases = g_array_new (FALSE, FALSE, sizeof (guint));

  for (guint index = 0; index < first->extents->len; index++) {
    gboolean differs = FALSE;
    char *text = NULL;

    for (guint i = 1; i < group->len; i++)
      differs |= !json_node_equal (get_extent (group, 0, index), get_extent (group, i, index));
    for (FB_IN (guint, base, bases))
      if (differs && !text)
        text = relate (group, index, *base, texts->pdata[*base]);
    if (differs && !text) {
      text = add_dimension (outline, group, index);
      g_array_append_val (bases, index);
    }
    g_ptr_array_add (texts, text);
  }
  for (guint index = 0; index < texts->len; index++)
    if (texts->pdata[index])
      json_node_set_string (first->extents->pdata[index], texts->pdata[index]);
}

static const char *
name_definition (FbModelOutline *outline, const FbOutlineBlock *block, JsonObject *definitions)
{
  g_autofree char *stem =
    g_strdup (block->scope->class_name ? block->scope->class_name : block->id);

  while (!block->scope->class_name && fb_module_path_number (stem) >= 0 && strchr (stem, '.'))
    *strrchr (stem, '.') = '\0';

  char *last = strrchr (stem, '.') ? strrchr (stem, '.') + 1 : stem;
  char *name =
    g_strdup (*last ? g_strcanon (last, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_') : "block");

  for (int number = 2; json_object_has_member (definitions, name); number++) {
    g_free (name);
    name = g_strdup_printf ("%s_%d", *last ? last : "block", number);
  }
  return fb_model_keep (outline->model, name);
}

static JsonNode *
copy_dims (JsonObject *dims)
{
  JsonObject *copy = dims ? json_object_new () : NULL;

  FB_JSON_EACH_MEMBER (name, value, dims)
    fb_json_set (copy, name, copy_extent (value));
  return fb_json_from_object (copy);
}

void
fb_model_outline_share (FbModelOutline *outline, GPtrArray *blocks, JsonObject *definitions)
{
  g_autoptr (GHashTable) by_signature =
    g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr (GPtrArray) groups = g_ptr_array_new_with_free_func ((GDestroyNotify)g_ptr_array_unref);

  FB_EACH (FbOutlineBlock, block, blocks) {
    g_autofree char *signature = describe_block (block);
    GPtrArray *group = g_hash_table_lookup (by_signature, signature);

    if (!group) {
      g_ptr_array_add (groups, group = g_ptr_array_new ());
      g_hash_table_insert (by_signature, g_steal_pointer (&signature), group);
    }
    g_ptr_array_add (group, block);
  }
  FB_EACH (GPtrArray, group, groups) {
    const FbOutlineBlock *first = group->pdata[0];
    const char *name = name_definition (outline, first, definitions);

    generalise (outline, group);
    json_object_set_object_member (
      definitions, name,
      fb_json_object ("dims", copy_dims (first->dims), "nodes",
                      fb_json_from_array (json_array_ref (first->nodes)), NULL));
    FB_EACH (FbOutlineBlock, block, group)
      block->definition = name;
  }
}

/* How @next, the layer after @block, gets its arguments from it. NULL if not as a pass would. */
static JsonObject *
find_carry (const FbOutlineBlock *block, const FbOutlineBlock *next)
{
  g_autoptr (JsonObject) carry = json_object_new ();

  if (next->definition != block->definition
      || (block->dims && !json_object_equal (block->dims, next->dims)))
    return NULL;
  for (guint i = 0; i < next->arguments->len; i++) {
    const FbSym *before = block->arguments->pdata[i], *after = next->arguments->pdata[i];
    guint result = 0;

    if (before == after)
      continue;
    if (!g_ptr_array_find (block->results, after, &result) || before->dtype != after->dtype
        || !fb_shape_equal (before->shape, after->shape))
      return NULL;
    json_object_set_string_member (carry, block->argument_ids->pdata[i],
                                   block->result_ids->pdata[result]);
  }
  return json_object_get_size (carry) ? g_steal_pointer (&carry) : NULL;
}

/* @first and the layers after it that are further passes of it. */
static GPtrArray *
follow_run (GHashTable *by_id, FbOutlineBlock *first, const char *stem, JsonObject **carry)
{
  GPtrArray *run = g_ptr_array_new ();

  g_ptr_array_add (run, first);
  for (gint64 number = fb_module_path_number (first->id) + 1;; number++) {
    g_autofree char *id = g_strdup_printf ("%s.%" PRId64, stem, number);
    FbOutlineBlock *next = g_hash_table_lookup (by_id, id);
    g_autoptr (JsonObject) found = next ? find_carry (run->pdata[run->len - 1], next) : NULL;

    if (!found || (*carry && !json_object_equal (*carry, found)))
      return run;
    *carry = *carry ? *carry : g_steal_pointer (&found);
    g_ptr_array_add (run, next);
  }
}

static void
make_repeat (GPtrArray *run)
{
  FbOutlineBlock *first = run->pdata[0];
  const char *fed = fb_json_get_string (first->carry, first->argument_ids->pdata[0], "");

  if (json_object_get_size (first->carry) == 1 && g_str_equal (fed, first->result_ids->pdata[0]))
    g_clear_pointer (&first->carry, json_object_unref);
  FB_EACH (FbOutlineBlock, pass, run) {
    pass->first_pass = first;
    pass->last_pass = run->pdata[run->len - 1];
  }
}

void
fb_model_outline_find_repeats (FbModelOutline *outline, FbOutlineBlock *block)
{
  g_autoptr (GHashTable) by_id = g_hash_table_new (g_str_hash, g_str_equal);
  g_autoptr (GHashTable) longest =
    g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
  g_autoptr (GHashTable) followed = g_hash_table_new (NULL, NULL);

  FB_EACH (FbOutlineBlock, child, block->children)
    g_hash_table_insert (by_id, (char *)child->id, child);
  /* A list's name is the id of its repeat, so each list can have only one: the longest. */
  FB_EACH (FbOutlineBlock, child, block->children) {
    const char *dot = strrchr (child->id, '.');

    if (!dot || fb_module_path_number (child->id) < 0 || g_hash_table_contains (followed, child))
      continue;

    g_autofree char *stem = g_strndup (child->id, dot - child->id);
    g_autofree char *flat = g_strconcat (block->prefix, stem, NULL);
    g_autoptr (GPtrArray) run = follow_run (by_id, child, stem, &child->carry);
    const GPtrArray *rival = g_hash_table_lookup (longest, stem);

    FB_EACH (FbOutlineBlock, pass, run)
      g_hash_table_add (followed, pass);
    if (run->len > (rival ? rival->len : 1) && !g_hash_table_contains (outline->flat_names, flat))
      g_hash_table_insert (longest, g_steal_pointer (&stem), g_steal_pointer (&run));
  }

  GHashTableIter iter;
  gpointer stem, run;
  g_hash_table_iter_init (&iter, longest);
  while (g_hash_table_iter_next (&iter, &stem, &run)) {
    fb_model_outline_take_id (outline, block, stem);
    make_repeat (run);
  }
}

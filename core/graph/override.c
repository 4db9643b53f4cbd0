#include "graph/override.h"

#include "graph/private.h"
#include "tensor/file.h"

#include <string.h>

/* The part of "NAME=VALUE" before the sign, with @value after it. NULL if either is missing. */
static char *
split (const char *argument, const char **value)
{
  const char *sign = strchr (argument, '=');

  if (!sign || sign == argument || !sign[1])
    return NULL;
  *value = sign + 1;
  return g_strstrip (g_strndup (argument, sign - argument));
}

static gboolean
refuse_name (const char *flag, const char *what, const char *name, GPtrArray *known, GError **error)
{
  g_autofree char *list = fb_format_list (NAMES (known), "and");
  const char *similar = fb_similar_name (name, NAMES (known));

  if (similar)
    return fb_fail (error, FB_ERROR_USAGE, "%s: the graph has no %s \"%s\". Did you mean %s?", flag,
                    what, name, similar);
  return fb_fail (error, FB_ERROR_USAGE, "%s: the graph has no %s \"%s\". It has %s.", flag, what,
                  name, *list ? list : "none");
}

gboolean
fb_graph_override_dim (FbGraph *graph, const char *argument, GError **error)
{
  JsonObject *dims = fb_json_get_object (graph->header, "dims");
  const char *text;
  g_autofree char *name = split (argument, &text);
  g_autoptr (GError) problem = NULL;
  FbFraction value;

  if (!name)
    return fb_fail (error, FB_ERROR_USAGE, "--dim takes NAME=N, such as M=512, and not \"%s\".",
                    argument);
  if (!fb_json_get (dims, name)) {
    g_autoptr (GPtrArray) names = g_ptr_array_new ();

    FB_JSON_EACH_MEMBER (key, written, dims)
      g_ptr_array_add (names, (char *)key);
    return refuse_name ("--dim", "dimension", name, names, error);
  }
  if (strchr (text, ','))
    return fb_fail (error, FB_ERROR_USAGE,
                    "--dim %s: give one number, without commas. `fuseboard sweep` takes a list.",
                    argument);
  if (!fb_expr_evaluate (text, graph->dims, &value, &problem))
    return fb_fail (error, FB_ERROR_USAGE, "--dim %s: %s", name, problem->message);
  return fb_graph_set_dim (graph, name,
                           value.den == 1 ? fb_json_int (value.num)
                                          : fb_json_take_string (fb_fraction_format (value)),
                           error);
}

gboolean
fb_graph_override_seed (FbGraph *graph, const char *argument, GError **error)
{
  FbFraction seed;

  if (!fb_expr_evaluate (argument, NULL, &seed, NULL) || seed.den != 1)
    return fb_fail (error, FB_ERROR_USAGE,
                    "--seed takes a whole number that fits in 64 bits, and not \"%s\".", argument);
  fb_graph_set_key (graph, "seed", fb_json_int (seed.num));
  return TRUE;
}

/* An input in one pass. */
typedef struct {
  char *name; /* its flat name */
  FbNode *node;
  gboolean is_filled;
} Input;

static void
clear_input (Input *input)
{
  g_free (input->name);
}

static void
add_input (const FbPlace *place, gpointer inputs)
{
  if (place->node->op == &fb_op_input)
    g_array_append_vals (inputs, &(Input){ fb_path_flatten (place->path), place->node }, 1);
}

static GArray *
list_inputs (FbGraph *graph)
{
  GArray *inputs = g_array_new (FALSE, FALSE, sizeof (Input));

  g_array_set_clear_func (inputs, (GDestroyNotify)clear_input);
  fb_graph_walk (graph->root, add_input, inputs);
  return inputs;
}

static GPtrArray *
list_unfilled (GArray *inputs)
{
  GPtrArray *names = g_ptr_array_new ();

  for (FB_IN (Input, input, inputs))
    if (!input->is_filled)
      g_ptr_array_add (names, input->name);
  return names;
}

static JsonNode *
make_fill (const char *path, const char *key)
{
  return fb_json_from_object (fb_json_object (
    "kind", fb_json_string ("file"), "path",
    fb_json_take_string (g_canonicalize_filename (path, NULL)), "key", fb_json_string (key), NULL));
}

/* Takes @fill, for all the passes that the node has. */
static void
fill_node (FbNode *node, JsonNode *fill)
{
  const FbType *type = fb_node_get_type (node, 0);

  /* An input without a dtype is f32, and would turn into the new file's. */
  if (type && !fb_node_get_attr (node, "dtype") && !fb_record_get_path (node->record))
    fb_graph_set_attr (node->graph, node, "dtype", fb_json_string (fb_dtype_name (type->dtype)));
  fb_graph_set_attr (node->graph, node, "fill", fill);
}

/* Takes @fill, for one pass alone. */
static void
fill_input (const Input *input, JsonNode *fill, JsonObject *fills)
{
  if (input->node->graph == input->node->graph->root)
    fill_node (input->node, fill);
  else
    fb_json_set (fills, input->name, fill);
}

gboolean
fb_graph_override_input (FbGraph *graph, const char *argument, GError **error)
{
  const char *spec;
  g_autofree char *id = split (argument, &spec), *path = NULL;
  g_autofree char *name = id ? fb_path_flatten (id) : NULL;
  g_autoptr (GArray) inputs = list_inputs (graph);
  g_autoptr (JsonObject) fills = json_object_new ();
  const Input *found = NULL;
  char *colon = NULL;

  if (!id)
    return fb_fail (error, FB_ERROR_USAGE,
                    "--input takes ID=FILE or ID=FILE:KEY, such as x=x.npy, and not \"%s\".",
                    argument);
  for (FB_IN (Input, input, inputs))
    if (!found && g_str_equal (input->name, name))
      found = input;
  if (!found) {
    g_autoptr (GPtrArray) ids = list_unfilled (inputs);

    return refuse_name ("--input", "input", id, ids, error);
  }

  /* A shell leaves the ~ of x=~/x.npy alone. */
  path = g_str_has_prefix (spec, "~/") ? g_build_filename (g_get_home_dir (), spec + 2, NULL)
                                       : g_strdup (spec);
  /* Both a file's name and a key may hold colons, so the longest name that exists counts. */
  for (char *at = path + strlen (path); !g_file_test (path, G_FILE_TEST_EXISTS);) {
    if (colon)
      *colon = ':';
    if (!(colon = at = memrchr (path, ':', at - path)))
      return fb_fail (error, FB_ERROR_INVALID, "--input %s: there is no file %s.", id, spec);
    *colon = '\0';
  }
  fb_graph_begin (graph, "Load Input", NULL);
  fill_input (found, make_fill (path, colon ? colon + 1 : NULL), fills);
  fb_graph_set_fills (graph, fills);
  fb_graph_end (graph);
  return TRUE;
}

static void
remark (FbGraph *graph, const char *path, const char *what, GPtrArray *names)
{
  g_autofree char *list = fb_format_list (NAMES (names), "and");

  if (names->len > 0)
    g_ptr_array_add (graph->root->remarks,
                     fb_diagnostic_new (FB_SEVERITY_NOTE, NULL, "%s %s: %s.", path, what, list));
}

/* Marks the inputs that @entries has, and lists the keys that are left. */
static GPtrArray *
match_keys (GArray *inputs, GPtrArray *entries)
{
  g_autoptr (GHashTable) by_name = g_hash_table_new (g_str_hash, g_str_equal);
  GPtrArray *unused = g_ptr_array_new ();

  for (FB_IN (Input, input, inputs))
    g_hash_table_insert (by_name, input->name, input);
  FB_EACH (FbTensorEntry, entry, entries) {
    Input *input = g_hash_table_lookup (by_name, entry->key);

    if (input)
      input->is_filled = TRUE;
    else
      g_ptr_array_add (unused, entry->key);
  }
  return unused;
}

/* An input inside a block gets one fill, without a key, if the archive has each of its passes. */
static void
fill_matched (FbGraph *graph, GArray *inputs, const char *path)
{
  g_autoptr (GHashTable) partial = g_hash_table_new (NULL, NULL);
  g_autoptr (JsonObject) fills = json_object_new ();

  for (FB_IN (Input, input, inputs))
    if (!input->is_filled || input->node->graph == graph->root)
      g_hash_table_add (partial, input->node);
  fb_graph_begin (graph, "Load Inputs", NULL);
  for (FB_IN (Input, input, inputs))
    if (!g_hash_table_contains (partial, input->node)) {
      fill_node (input->node, make_fill (path, NULL));
      fb_json_set (fills, input->name, fb_json_null ());
    } else if (input->is_filled)
      fill_input (input, make_fill (path, input->name), fills);
  fb_graph_set_fills (graph, fills);
  fb_graph_end (graph);
}

gboolean
fb_graph_override_inputs (FbGraph *graph, const char *path, GError **error)
{
  g_autoptr (GPtrArray) entries = fb_tensor_file_list (path, error);
  g_autoptr (GPtrArray) unused = NULL, unfilled = NULL;
  g_autoptr (GArray) inputs = list_inputs (graph);

  if (!entries)
    return FALSE;
  if (entries->len > 0 && !((FbTensorEntry *)entries->pdata[0])->key)
    return fb_fail (error, FB_ERROR_INVALID,
                    "%s holds one tensor without a name. Load it with --input ID=%s.", path, path);

  unused = match_keys (inputs, entries);
  unfilled = list_unfilled (inputs);
  if (unfilled->len == inputs->len) {
    g_autofree char *keys = fb_format_list (NAMES (unused), "and");
    g_autofree char *ids = fb_format_list (NAMES (unfilled), "and");

    return fb_fail (error, FB_ERROR_INVALID,
                    "No key of %s is the id of an input. Its keys: %s. The inputs: %s. "
                    "Pair them with --input ID=FILE:KEY.",
                    path, *keys ? keys : "none", *ids ? ids : "none");
  }
  fill_matched (graph, inputs, path);
  remark (graph, path, "has keys that are no input's id", unused);
  remark (graph, path, "has nothing for these inputs, which keep their fills", unfilled);
  return TRUE;
}

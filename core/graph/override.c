#include "graph/override.h"

#include "graph/checkpoint-schemes.h"
#include "graph/pass-inputs.h"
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

static gboolean
is_loaded_weight (const FbPassInput *input)
{
  return fb_node_is_weight (input->node)
         && g_str_equal (fb_json_get_string (input->fill, "kind", ""), "file");
}

/* An archive of data alone, such as tokens, is not expected to replace the model's weights. */
static GPtrArray *
list_unfilled (GArray *inputs)
{
  GPtrArray *names = g_ptr_array_new ();
  guint n_filled = 0, n_weights = 0;

  for (FB_IN (FbPassInput, input, inputs))
    if (input->archive) {
      n_filled++;
      n_weights += fb_node_is_weight (input->node);
    }

  gboolean is_data = n_filled > 0 && n_weights == 0;
  for (FB_IN (FbPassInput, input, inputs))
    if (!input->archive && !(is_data && is_loaded_weight (input)))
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

gboolean
fb_graph_override_input (FbGraph *graph, const char *argument, GError **error)
{
  const char *spec;
  g_autofree char *id = split (argument, &spec), *path = NULL;
  g_autofree char *name = id ? fb_path_flatten (id) : NULL;
  g_autoptr (GArray) inputs = fb_pass_inputs_list (graph);
  g_autoptr (JsonObject) fills = json_object_new ();
  const FbPassInput *found = NULL;
  char *colon = NULL;

  if (!id)
    return fb_fail (error, FB_ERROR_USAGE,
                    "--input takes ID=FILE or ID=FILE:KEY, such as x=x.npy, and not \"%s\".",
                    argument);
  for (FB_IN (FbPassInput, input, inputs))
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
  fb_pass_input_set_fill (found, make_fill (path, colon ? colon + 1 : NULL), fills);
  fb_graph_set_fills (graph, fills);
  fb_graph_end (graph);
  return TRUE;
}

/* Marks the inputs that @archive has, and adds the keys that are left, but for the @spent ones, to
 * @unused. */
static gboolean
match_keys (GHashTable *by_name, const char *archive, GHashTable *spent, GPtrArray *unused,
            GError **error)
{
  g_autoptr (GPtrArray) entries = fb_tensor_file_list (archive, error);

  if (!entries)
    return FALSE;
  FB_EACH (FbTensorEntry, entry, entries) {
    if (!entry->key)
      return fb_fail (error, FB_ERROR_INVALID,
                      "%s holds one tensor without a name. Load it with --input ID=%s.", archive,
                      archive);

    FbPassInput *input = g_hash_table_lookup (by_name, entry->key);
    if (input)
      input->archive = archive;
    else if (!g_hash_table_contains (spent, entry->key))
      g_ptr_array_add (unused, g_strdup (entry->key));
  }
  return TRUE;
}

/* An input inside a block gets one fill, without a key, if one archive has each of its passes. */
static void
fill_matched (FbGraph *graph, GArray *inputs)
{
  g_autoptr (GHashTable) whole = g_hash_table_new (NULL, NULL); /* a node's archive, or NULL */
  g_autoptr (JsonObject) fills = json_object_new ();

  for (FB_IN (FbPassInput, input, inputs)) {
    gboolean agrees = !g_hash_table_contains (whole, input->node)
                      || g_hash_table_lookup (whole, input->node) == input->archive;

    if (input->node->graph != graph->root)
      g_hash_table_insert (whole, input->node, agrees ? (char *)input->archive : NULL);
  }
  fb_graph_begin (graph, "Load Inputs", FB_LOADING_STEP);
  for (FB_IN (FbPassInput, input, inputs))
    if (g_hash_table_lookup (whole, input->node)) {
      fb_input_set_fill (input->node, make_fill (input->archive, NULL));
      fb_json_set (fills, input->name, fb_json_null ());
    } else if (input->archive)
      fb_pass_input_set_fill (input, make_fill (input->archive, input->name), fills);
  fb_graph_set_fills (graph, fills);
  fb_graph_end (graph);
}

gboolean
fb_graph_override_inputs (FbGraph *graph, const char *const *paths, GError **error)
{
  g_autoptr (GPtrArray) archives = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GPtrArray) unused = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GHashTable) spent = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  g_autofree char *source =
    paths[1] ? g_strdup_printf ("the set of %u files", g_strv_length ((char **)paths))
             : g_strdup (paths[0]);

  for (; *paths; paths++) {
    GPtrArray *shards = fb_tensor_file_list_shards (*paths, error);
    if (!shards)
      return FALSE;
    g_ptr_array_extend_and_steal (archives, shards);
  }
  fb_graph_seal (graph);
  if (!fb_graph_adapt_to_checkpoint (graph, archives, spent, error))
    return FALSE;

  g_autoptr (GArray) inputs = fb_pass_inputs_list (graph);
  g_autoptr (GHashTable) by_name = fb_pass_inputs_index (inputs);
  FB_EACH (char, archive, archives)
    if (!match_keys (by_name, archive, spent, unused, error))
      return FALSE;

  g_autoptr (GPtrArray) unfilled = list_unfilled (inputs);
  if (unfilled->len == inputs->len) {
    g_autofree char *keys = fb_format_list (NAMES (unused), "and");
    g_autofree char *ids = fb_format_list (NAMES (unfilled), "and");

    return fb_fail (error, FB_ERROR_INVALID,
                    "No key of %s is the id of an input. Its keys: %s. The inputs: %s. "
                    "Pair them with --input ID=FILE:KEY.",
                    source, *keys ? keys : "none", *ids ? ids : "none");
  }
  fill_matched (graph, inputs);
  fb_graph_remark (graph, source, "has keys that are no input's id", unused);
  fb_graph_remark (graph, source, "has nothing for these inputs, which keep their fills", unfilled);
  return TRUE;
}

/* The steps of an import: translate until the dimensions are settled, outline, write. */
#include "base/error.h"
#include "base/file.h"
#include "graph/file.h"
#include "interop/model/outline.h"
#include "interop/model/reader.h"
#include "tensor/file.h"

#include <inttypes.h>
#include <string.h>

/* The share of the progress bar that all but the weights take. */
#define GRAPH_SHARE 0.1
#define MAX_TRANSLATIONS 256

static void
report (const FbModelImport *import, const char *text, double fraction)
{
  if (import->progress)
    import->progress (text, fraction, import->data);
}

const FbSymInt *
fb_model_import_dimension (const FbModelImport *import, FbModel *model, const char *name,
                           gint64 value, gboolean is_guess)
{
  g_autofree char *valid = g_utf8_make_valid (name, MIN ((gssize)strlen (name), 64));
  g_autoptr (GString) clean = g_string_new (NULL);
  FbFraction given;

  for (const char *at = valid; *at; at = g_utf8_next_char (at))
    g_string_append_unichar (clean,
                             g_unichar_isalnum (g_utf8_get_char (at)) ? g_utf8_get_char (at) : '_');
  if (!fb_dims_check_name (clean->str, NULL))
    g_string_prepend_c (clean, '_');
  if (fb_dims_get (import->dims, clean->str, &given))
    return fb_symint_dimension (model->sizes, clean->str, given.num, FALSE);
  return fb_symint_dimension (model->sizes, clean->str, CLAMP (value, 1, G_MAXINT32), is_guess);
}

static FbModel *
translate (const FbModelReader *reader, gpointer file, FbSymIntPool *sizes,
           const FbModelImport *import, GError **error)
{
  for (int round = 0; round < MAX_TRANSLATIONS; round++) {
    g_autoptr (FbModel) model = fb_model_new (sizes);
    g_autoptr (GError) failure = NULL;

    fb_symint_pool_restart (sizes);
    if (!reader->translate (file, model, import, &failure)
        && fb_symint_pool_get_learnt (sizes) != FB_LEARNT_VALUE) {
      g_propagate_error (error, g_steal_pointer (&failure));
      return NULL;
    }
    if (fb_symint_pool_get_learnt (sizes) != FB_LEARNT_NOTHING)
      continue;
    if (fb_model_is_spent (model))
      break;
    if (model->outputs->len > 0)
      return g_steal_pointer (&model);
    fb_fail (error, FB_ERROR_INVALID, "The model has no results.");
    return NULL;
  }
  fb_fail (error, FB_ERROR_INVALID, "The model is too large: a graph has at most %d nodes.",
           FB_MAX_NODES);
  return NULL;
}

static gboolean
check_given_dims (const FbModelImport *import, FbSymIntPool *sizes, GError **error)
{
  const FbDims *known = fb_symint_pool_get_values (sizes);
  g_autofree char *list = g_strjoinv (", ", (char **)fb_dims_names (known));

  for (const char *const *name = fb_dims_names (import->dims); *name; name++)
    if (!fb_dims_get (known, *name, NULL))
      return fb_fail (error, FB_ERROR_USAGE, "The model has no dimension %s. It has %s.", *name,
                      *list ? list : "none");
  return TRUE;
}

static void
describe_dimensions (FbModel *model)
{
  g_autoptr (GString) guesses = g_string_new (NULL);

  FB_EACH (FbDimension, dimension, fb_symint_pool_get_dimensions (model->sizes))
    if (dimension->meaning && dimension->meaning->is_fixed)
      fb_model_warn (
        model, "The graph holds only for %s = %" PRId64 ", which is therefore no dimension.%s",
        dimension->name, dimension->meaning->value,
        dimension->is_guess && dimension->value == dimension->meaning->value
          ? " That value is a guess: import with --dim for another."
          : "");
    else if (!dimension->meaning && dimension->is_guess)
      g_string_append_printf (guesses, "%s%s = %" PRId64, guesses->len ? ", " : "", dimension->name,
                              dimension->value);
  if (guesses->len)
    fb_model_warn (model, "The model gives its dimensions no values, so %s for now.", guesses->str);
}

static char *
format_path (const FbOutlineBlock *block, const char *id)
{
  if (!block->parent)
    return g_strdup (id);

  g_autofree char *path = g_strconcat (block->id, "/", id, NULL);
  if (block->first_pass)
    path[strrchr (block->id, '.') - block->id] = '/';
  return format_path (block->parent, path);
}

static void
describe (const FbModelOutline *outline, JsonObject *document, FbImportedModel *imported)
{
  JsonObject *dims = fb_json_get_object (document, "dims");

  describe_dimensions (outline->model);
  FB_EACH (char, warning, outline->model->warnings)
    g_ptr_array_add (imported->diagnostics,
                     fb_diagnostic_new (FB_SEVERITY_WARNING, NULL, "%s", warning));
  FB_EACH (FbSym, term, outline->terms) {
    const FbOutlinePlace *place = fb_model_outline_locate (outline, term);
    g_autofree char *path = term->note ? format_path (place->home, place->id) : NULL;

    if (term->note)
      g_ptr_array_add (imported->diagnostics,
                       fb_diagnostic_new (FB_SEVERITY_ERROR, path, "%s is not imported: %s%s",
                                          term->op, term->note,
                                          g_str_has_suffix (term->note, ".") ? "" : "."));
    if (term->kind == FB_SYM_STORED)
      imported->n_parameters += fb_sym_count (term);
  }
  imported->dims = dims ? json_object_ref (dims) : NULL;
  imported->n_nodes = fb_json_length (fb_json_get_array (document, "nodes"));
  FB_JSON_EACH_MEMBER (name, definition, fb_json_get_object (document, "blocks")) {
    imported->n_blocks++;
    imported->n_nodes +=
      fb_json_length (fb_json_get_array (fb_json_as_object (definition), "nodes"));
  }
}

typedef struct {
  const FbModelImport *import;
  GPtrArray *terms;
  double done, total;
} Saving;

static FbTensor *
load_weight (guint index, gpointer data, GError **error)
{
  Saving *saving = data;
  const FbSym *term = saving->terms->pdata[index];

  report (saving->import, "Copying the weights",
          GRAPH_SHARE + (1 - GRAPH_SHARE) * saving->done / saving->total);
  saving->done += (double)fb_sym_count (term);
  return g_cancellable_set_error_if_cancelled (saving->import->cancellable, error)
           ? NULL
           : fb_stored_load (&term->stored, error);
}

static gboolean
write_weights (const FbModelOutline *outline, const FbModelImport *import,
               FbImportedModel *imported, GError **error)
{
  g_autoptr (GPtrArray) terms = g_ptr_array_new (), keys = g_ptr_array_new ();
  g_autoptr (GArray) types = g_array_new (FALSE, FALSE, sizeof (FbType));
  Saving saving = { import, terms };

  FB_EACH (FbSym, term, outline->terms) {
    if (!term->stored.bytes && !term->stored.path)
      continue;
    if (term->stored.path && fb_file_is_same (term->stored.path, imported->weights_path))
      return fb_fail (error, FB_ERROR_USAGE, "Its weights are in %s, which would be overwritten.",
                      imported->weights_path);
    g_ptr_array_add (terms, term);
    g_ptr_array_add (keys, (char *)fb_model_outline_flat_name (outline, term));
    g_array_append_val (types, term->stored.type);
    saving.total += (double)fb_sym_count (term);
  }
  if (terms->len == 0)
    g_clear_pointer (&imported->weights_path, g_free);
  return terms->len == 0
         || fb_safetensors_save_each (imported->weights_path, (const char *const *)keys->pdata,
                                      (const FbType *)types->data, terms->len, load_weight, &saving,
                                      error);
}

char *
fb_model_import_weights_path (const char *graph_path)
{
  gsize length = strlen (graph_path);

  length -= g_str_has_suffix (graph_path, ".fuse.json") ? strlen (".fuse.json")
            : g_str_has_suffix (graph_path, ".json")    ? strlen (".json")
                                                        : 0;
  /* Not plain NAME.safetensors, which is often the user's own checkpoint. */
  return g_strdup_printf ("%.*s.weights.safetensors", (int)length, graph_path);
}

void
fb_imported_model_free (FbImportedModel *imported)
{
  g_free (imported->weights_path);
  g_ptr_array_unref (imported->diagnostics);
  g_clear_pointer (&imported->dims, json_object_unref);
  g_free (imported);
}

/* The graph is read as any file is, so that one past a limit is refused before a weight is copied.
 * Reading it again afterwards shows what is wrong with it, now that its weights are there. */
static gboolean
write_files (FbModel *model, const FbModelImport *import, FbImportedModel *imported, GError **error)
{
  g_autoptr (FbModelOutline) outline = fb_model_outline_new (model);
  g_autofree char *weights_name = g_path_get_basename (imported->weights_path);
  g_autofree char *folder = g_path_get_dirname (import->graph_path);

  if (!g_utf8_validate (weights_name, -1, NULL))
    return fb_fail (error, FB_ERROR_USAGE,
                    "The graph's name must be UTF-8, since it names its weights.");

  g_autoptr (JsonObject) document = fb_model_outline_write (outline, weights_name);
  g_autofree char *text = fb_json_format_object (document, FB_JSON_LINE);
  g_autoptr (FbGraph) graph = fb_graph_parse (text, -1, folder, error);

  describe (outline, document, imported);
  if (!graph || !write_weights (outline, import, imported, error)
      || !fb_graph_write (graph, import->graph_path, error))
    return FALSE;

  g_autoptr (GError) fault = NULL;
  gboolean has_marks = FALSE;

  FB_EACH (FbDiagnostic, diagnostic, imported->diagnostics)
    has_marks |= diagnostic->severity == FB_SEVERITY_ERROR;
  fb_graph_reload_files (graph);
  if (!has_marks && !fb_graph_check (graph, &fault))
    g_ptr_array_add (imported->diagnostics,
                     fb_diagnostic_new (FB_SEVERITY_ERROR, NULL, "%s", fault->message));
  return TRUE;
}

FbImportedModel *
fb_model_import_with (const FbModelReader *reader, const FbModelImport *import, GError **error)
{
  g_autoptr (FbImportedModel) imported = g_new0 (FbImportedModel, 1);
  g_autoptr (FbSymIntPool) sizes = fb_symint_pool_new ();
  g_autofree char *name = g_filename_display_name (import->path);

  imported->weights_path = fb_model_import_weights_path (import->graph_path);
  imported->diagnostics = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_diagnostic_free);
  report (import, "Reading the model", 0);

  gpointer file = reader->open (import->path, error);
  report (import, "Translating the ops", GRAPH_SHARE / 2);

  g_autoptr (FbModel) model = file ? translate (reader, file, sizes, import, error) : NULL;
  gboolean ok = model && check_given_dims (import, sizes, error)
                && write_files (model, import, imported, error);

  if (file)
    reader->close (file);
  if (!ok && error && *error) {
    g_autofree char *message = (*error)->message;

    /* A damaged file's names may be no text. */
    (*error)->message = g_utf8_make_valid (message, -1);
    g_prefix_error (error, "%s: ", name);
  }
  return ok ? g_steal_pointer (&imported) : NULL;
}

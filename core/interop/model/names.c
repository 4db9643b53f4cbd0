/* Ids. A node is called after its module, and a stored tensor lies where its flat name is the
 * model's name for it. */
#include "interop/model/outline.h"

#include <string.h>

#define LONGEST_ID 240

static char *
make_id (const char *text)
{
  g_autofree char *valid = g_utf8_make_valid (text, -1);
  GString *id = g_string_new (NULL);

  for (const char *at = valid; *at && id->len < LONGEST_ID; at = g_utf8_next_char (at)) {
    gunichar c = g_utf8_get_char (at);
    gboolean is_allowed =
      g_unichar_isalnum (c) || g_unichar_ismark (c) || c == '-' || (c == '.' && id->len > 0);

    g_string_append_unichar (id, is_allowed ? c : '_');
  }
  return g_string_free (id->len ? id : g_string_append_c (id, '_'), FALSE);
}

const char *
fb_model_outline_take_id (FbModelOutline *outline, const FbOutlineBlock *block, const char *wanted)
{
  g_autofree char *id = make_id (wanted), *plain = g_strconcat (block->prefix, id, NULL);
  /* Each flat name keeps the last number that was put behind it. */
  int number = GPOINTER_TO_INT (g_hash_table_lookup (outline->flat_names, plain));
  char *flat = g_strdup (plain);

  while (g_hash_table_contains (outline->flat_names, flat)) {
    g_free (flat);
    flat = g_strdup_printf ("%s_%d", plain, ++number);
  }
  g_hash_table_insert (outline->flat_names, g_strdup (plain), GINT_TO_POINTER (number));
  fb_model_keep (outline->model, flat);
  if (number > 0)
    g_hash_table_insert (outline->flat_names, g_strdup (flat), NULL);
  return flat + strlen (block->prefix);
}

const char *
fb_model_outline_flat_name (const FbModelOutline *outline, const FbSym *term)
{
  const FbOutlinePlace *place = fb_model_outline_locate (outline, term);

  return fb_model_keep (outline->model, g_strconcat (place->home->prefix, place->id, NULL));
}

static const char *
name_in_scope (FbModelOutline *outline, const FbOutlineBlock *block, const FbModuleCall *scope,
               const char *name, gboolean is_main)
{
  const char *module = fb_module_path_within (scope->path, block->scope->path);
  g_autofree char *id = !module || !*module ? g_strdup (name)
                        : is_main           ? g_strdup (module)
                                            : g_strconcat (module, ".", name, NULL);

  return fb_model_outline_take_id (outline, block, id);
}

static void
place_stored (FbModelOutline *outline)
{
  FB_EACH (FbSym, term, outline->terms)
    for (int i = 0; i < term->n_in; i++)
      if (term->in[i]->kind == FB_SYM_STORED) {
        FbOutlinePlace *place = fb_model_outline_locate (outline, term->in[i]);
        FbOutlineBlock *reader = fb_model_outline_locate (outline, term)->home;

        place->home = place->home ? fb_model_outline_common (place->home, reader) : reader;
      }
  for (FB_IN (FbModelOutput, output, outline->model->outputs))
    if (output->term->kind == FB_SYM_STORED)
      fb_model_outline_locate (outline, output->term)->home = outline->blocks->pdata[0];
}

static void
name_stored (FbModelOutline *outline, const FbSym *term, FbOutlinePlace *place)
{
  if (!term->name) {
    const char *port = place->reader ? place->reader_port : "";
    const char *name = g_str_equal (port, "w")      ? "weight"
                       : g_str_equal (port, "bias") ? port
                                                    : "table";

    place->id = name_in_scope (
      outline, place->home, place->reader ? place->reader->scope : place->home->scope, name, FALSE);
    return;
  }
  while (place->home->parent) {
    const char *prefix = place->home->prefix;

    if (g_str_has_prefix (place->id, prefix) && place->id[strlen (prefix)] != '.'
        && place->id[strlen (prefix)])
      break;
    place->home = place->home->parent;
  }
  place->id += strlen (place->home->prefix);
}

static void
name_blocks (FbModelOutline *outline)
{
  FB_EACH (FbOutlineBlock, block, outline->blocks)
    if (block->parent) {
      block->id = fb_model_outline_take_id (
        outline, block->parent,
        fb_module_path_within (block->scope->path, block->parent->scope->path));
      block->prefix =
        fb_model_keep (outline->model, g_strconcat (block->parent->prefix, block->id, ".", NULL));
    }
}

void
fb_model_outline_name (FbModelOutline *outline)
{
  g_autoptr (GHashTable) last_in_scope = g_hash_table_new (NULL, NULL);
  FbOutlineBlock *graph = outline->blocks->pdata[0];

  /* The model's own names come first, so that they are kept. */
  graph->prefix = "";
  FB_EACH (FbSym, term, outline->terms)
    if (term->kind == FB_SYM_INPUT || (term->kind == FB_SYM_STORED && term->name))
      fb_model_outline_locate (outline, term)->id =
        fb_model_outline_take_id (outline, graph, term->name);
  for (FB_IN (FbModelOutput, output, outline->model->outputs))
    output->name = fb_model_outline_take_id (outline, graph, output->name);
  name_blocks (outline);
  place_stored (outline);

  FB_EACH (FbSym, term, outline->terms)
    if (term->op && g_hash_table_size (term->scope->children) == 0)
      g_hash_table_insert (last_in_scope, term->scope, term);
  FB_EACH (FbSym, term, outline->terms) {
    FbOutlinePlace *place = fb_model_outline_locate (outline, term);

    if (term->kind == FB_SYM_LITERAL || term->kind == FB_SYM_PORT)
      continue;
    if (term->kind == FB_SYM_STORED)
      name_stored (outline, term, place);
    else if (term->op)
      place->id = name_in_scope (outline, place->home, term->scope, term->op,
                                 g_hash_table_lookup (last_in_scope, term->scope) == term);
    g_ptr_array_add (place->home->terms, term);
  }
}

#include "graph/library.h"

#include "base/file.h"
#include "graph/private.h"
#include "library-resources.h"

#include <errno.h>
#include <string.h>

#define SUFFIX ".fuse.json"

static void
entry_free (FbLibraryEntry *entry)
{
  g_free (entry->name);
  g_free (entry->path);
  g_object_unref (entry->block->root);
  g_free (entry);
}

static void
add_entry (GPtrArray *entries, FbGraph *block, const char *name, const char *path)
{
  FbLibraryEntry *entry = g_new (FbLibraryEntry, 1);

  entry->name = g_strdup (name);
  entry->title = fb_json_get_string (block->header, "title", entry->name);
  entry->note = fb_json_get_string (block->header, "note", "");
  entry->is_users = path != NULL;
  entry->path = g_strdup (path);
  entry->block = block;
  g_object_ref (block->root);
  g_ptr_array_add (entries, entry);
}

FbGraph *
fb_library_open (void)
{
  g_autoptr (GBytes) text =
    g_resource_lookup_data (fb_library_get_resource (), "/app/fuseboard/library.fuse.json",
                            G_RESOURCE_LOOKUP_FLAGS_NONE, NULL);

  return fb_graph_parse (g_bytes_get_data (text, NULL), -1, NULL, NULL);
}

/* Those without a title are parts of the others, or of graph/checkpoint-schemes.c. */
static void
add_ours (GPtrArray *entries)
{
  g_autoptr (FbGraph) graph = fb_library_open ();

  FB_EACH (FbGraph, block, graph->blocks)
    if (fb_json_get (block->header, "title"))
      add_entry (entries, block, block->name, NULL);
}

static void
add_file (GPtrArray *entries, const char *folder, const char *file)
{
  g_autofree char *path = g_build_filename (folder, file, NULL);
  g_autofree char *name = g_utf8_make_valid (file, (gssize)(strlen (file) - strlen (SUFFIX)));
  g_autoptr (GError) error = NULL;
  g_autoptr (FbGraph) graph = fb_graph_load (path, &error);

  if (!graph)
    g_message ("A file is left out of the library of blocks: %s", error->message);
  else if (graph->blocks->len > 0)
    add_entry (entries, graph->blocks->pdata[0], name, path);
}

static int
by_name (gconstpointer a, gconstpointer b)
{
  return strcmp (*(char *const *)a, *(char *const *)b);
}

char *
fb_library_get_folder (void)
{
  return g_build_filename (g_get_user_data_dir (), "fuseboard", "blocks", NULL);
}

GPtrArray *
fb_library_list (void)
{
  GPtrArray *entries = g_ptr_array_new_with_free_func ((GDestroyNotify)entry_free);
  g_autoptr (GPtrArray) files = g_ptr_array_new_with_free_func (g_free);
  g_autofree char *folder = fb_library_get_folder ();
  g_autoptr (GDir) listing = g_dir_open (folder, 0, NULL);

  add_ours (entries);
  for (const char *file; listing && (file = g_dir_read_name (listing));)
    if (g_str_has_suffix (file, SUFFIX))
      g_ptr_array_add (files, g_strdup (file));
  g_ptr_array_sort (files, by_name);
  FB_EACH (const char, file, files)
    add_file (entries, folder, file);
  return entries;
}

FbNode *
fb_library_insert (const FbLibraryEntry *entry, FbGraph *graph, GError **error)
{
  g_autofree char *label = g_strdup_printf ("Add %s", entry->title);
  guint mark = fb_graph_begin_trial (graph, label);
  FbGraph *block = fb_graph_adopt_block (graph, entry->block, error);
  FbNode *instance = block ? fb_graph_add_instance (graph, block, entry->name, error) : NULL;

  if (!instance)
    fb_graph_roll_back (graph, mark);
  fb_graph_end (graph);
  return instance;
}

gboolean
fb_library_add (FbGraph *block, GError **error)
{
  g_autoptr (GPtrArray) entries = fb_library_list ();
  g_autoptr (GHashTable) taken = g_hash_table_new (g_str_hash, g_str_equal);
  g_autofree char *folder = fb_library_get_folder (), *name = NULL, *path = NULL;
  g_autofree char *text = fb_graph_format_clip (block->root, NULL, 0, block);

  FB_EACH (FbLibraryEntry, entry, entries)
    g_hash_table_add (taken, entry->name);
  name = fb_make_name (taken, block->name);
  path = g_strconcat (folder, G_DIR_SEPARATOR_S, name, SUFFIX, NULL);
  if (g_file_test (path, G_FILE_TEST_EXISTS))
    return fb_fail (error, FB_ERROR_INVALID, "%s is in the way. Rename the block, or that file.",
                    path);
  if (g_mkdir_with_parents (folder, 0777) != 0)
    return fb_fail (error, FB_ERROR_INVALID, "The folder %s cannot be made: %s.", folder,
                    g_strerror (errno));
  return fb_file_write (path, text, -1, error);
}

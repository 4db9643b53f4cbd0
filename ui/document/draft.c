#include "document/draft.h"

#include "background.h"
#include "graph/file.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/file.h>

/* From the first edit, not the last, so that steady work is written too. */
#define DELAY_MS 500

/* STEM.fuse.json is the graph, which opens like any other. STEM.info says whose it is, and bears
 * the lock. */
struct _FbDraft {
  FbDocument *document;
  char *graph_path, *info_path;
  int lock;
  guint timer;
  gboolean warned;
  gboolean outdated; /* by an edit since the last writing began */
  struct Writing *writing;
};

typedef struct Writing {
  FbDraft *draft; /* NULL once it has let go */
  gboolean unwanted;
  FbSnapshot *snapshot;
  char *path;
  GError *error;
} Writing;

static char *
drafts_folder (void)
{
  return g_build_filename (g_get_user_state_dir (), "fuseboard", "drafts", NULL);
}

/* A NULL @stem means a new one. */
static void
set_stem (FbDraft *draft, const char *stem)
{
  g_autofree char *folder = drafts_folder (), *random = g_uuid_string_random ();

  g_free (draft->graph_path);
  g_free (draft->info_path);
  draft->graph_path = g_strdup_printf ("%s/%s.fuse.json", folder, stem ? stem : random);
  draft->info_path = g_strdup_printf ("%s/%s.info", folder, stem ? stem : random);
}

static FbDraft *
draft_at (const char *stem)
{
  FbDraft *draft = g_new0 (FbDraft, 1);

  set_stem (draft, stem);
  draft->lock = -1;
  return draft;
}

static gboolean
take_lock (FbDraft *draft, int flags)
{
  draft->lock = g_open (draft->info_path, O_RDWR | O_CLOEXEC | flags, 0600);
  return draft->lock >= 0 && (flock (draft->lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK);
}

static void
drop_lock (FbDraft *draft)
{
  if (draft->lock >= 0)
    g_close (draft->lock, NULL);
  draft->lock = -1;
}

static void
stop_writing (FbDraft *draft, gboolean unwanted)
{
  g_clear_handle_id (&draft->timer, g_source_remove);
  if (!draft->writing)
    return;
  draft->writing->draft = NULL;
  draft->writing->unwanted = unwanted;
  draft->writing = NULL;
}

/* A writing in flight removes its own file, so the next draft takes another name. */
static void
delete_files (FbDraft *draft)
{
  stop_writing (draft, TRUE);
  if (draft->lock < 0)
    return;
  g_unlink (draft->graph_path);
  g_unlink (draft->info_path);
  drop_lock (draft);
  set_stem (draft, NULL);
}

/* In place, since replacing the file would drop its lock. */
static gboolean
write_info (FbDraft *draft, GError **error)
{
  GFile *file = fb_document_get_file (draft->document);
  g_autoptr (GKeyFile) info = g_key_file_new ();
  g_autofree char *drafts = drafts_folder ();
  g_autofree char *uri = file ? g_file_get_uri (file) : g_strdup ("");
  g_autofree char *folder =
    g_filename_to_uri (fb_graph_get_folder (fb_document_get_graph (draft->document)), NULL, NULL);
  g_autofree char *text = NULL;

  g_key_file_set_string (info, "Draft", "Name", fb_document_get_name (draft->document));
  g_key_file_set_string (info, "Draft", "File", uri);
  g_key_file_set_string (info, "Draft", "Folder", folder);
  text = g_key_file_to_data (info, NULL, NULL);
  g_mkdir_with_parents (drafts, 0700);
  take_lock (draft, O_CREAT);
  return g_file_set_contents_full (draft->info_path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600,
                                   error);
}

static void
warn (FbDraft *draft, const GError *error)
{
  if (!draft->warned)
    fb_document_notice (draft->document, "Unsaved work cannot be backed up: %s", error->message);
  draft->warned = TRUE;
}

static void
write_graph (gpointer data)
{
  Writing *writing = data;
  g_autofree char *text = fb_snapshot_format (writing->snapshot);

  g_file_set_contents_full (writing->path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600,
                            &writing->error);
}

static void start_writing (FbDraft *draft);

static void
on_written (gpointer data)
{
  Writing *writing = data;
  FbDraft *draft = writing->draft;

  if (writing->unwanted)
    g_unlink (writing->path);
  if (draft) {
    draft->writing = NULL;
    if (writing->error)
      warn (draft, writing->error);
    if (draft->outdated && !draft->timer)
      start_writing (draft);
  }
  fb_snapshot_free (writing->snapshot);
  g_clear_error (&writing->error);
  g_free (writing->path);
  g_free (writing);
}

static void
start_writing (FbDraft *draft)
{
  g_autoptr (GError) error = NULL;

  draft->outdated = FALSE;
  if (draft->lock < 0 && !write_info (draft, &error)) {
    warn (draft, error);
    return;
  }
  draft->writing = g_new (Writing, 1);
  *draft->writing = (Writing){
    .draft = draft,
    .snapshot = fb_graph_snapshot (fb_document_get_graph (draft->document), NULL),
    .path = g_strdup (draft->graph_path),
  };
  fb_in_background (write_graph, on_written, draft->writing);
}

static void
on_due (gpointer data)
{
  FbDraft *draft = data;

  draft->timer = 0;
  if (!draft->writing)
    start_writing (draft);
}

static void
on_changed (FbDraft *draft)
{
  draft->outdated = fb_graph_is_modified (fb_document_get_graph (draft->document));
  if (!draft->outdated)
    delete_files (draft);
  else if (!draft->timer)
    draft->timer = g_timeout_add_once (DELAY_MS, on_due, draft);
}

/* Edits made during a save belong to the new file and its folder. */
static void
on_saved (FbDraft *draft)
{
  delete_files (draft);
  if (fb_graph_is_modified (fb_document_get_graph (draft->document)))
    start_writing (draft);
}

static void
follow (FbDraft *draft, FbDocument *document)
{
  draft->document = document;
  g_signal_connect_swapped (document, "changed", G_CALLBACK (on_changed), draft);
  g_signal_connect_swapped (document, "notify::file", G_CALLBACK (on_saved), draft);
}

FbDraft *
fb_draft_new (FbDocument *document)
{
  FbDraft *draft = draft_at (NULL);

  follow (draft, g_object_ref (document));
  on_changed (draft);
  return draft;
}

static FbDocument *
read_draft (FbDraft *draft)
{
  g_autoptr (GKeyFile) info = g_key_file_new ();
  g_autofree char *text = fb_json_read_file (draft->graph_path, &(gsize){ 0 }, NULL);
  g_autofree char *name = NULL, *uri = NULL, *folder_uri = NULL, *folder = NULL;
  g_autoptr (GFile) file = NULL;
  FbGraph *graph;

  if (!text)
    return NULL;
  g_key_file_load_from_file (info, draft->info_path, G_KEY_FILE_NONE, NULL);
  name = g_key_file_get_string (info, "Draft", "Name", NULL);
  uri = g_key_file_get_string (info, "Draft", "File", NULL);
  folder_uri = g_key_file_get_string (info, "Draft", "Folder", NULL);
  folder = folder_uri ? g_filename_from_uri (folder_uri, NULL, NULL) : NULL;
  file = uri && g_str_has_prefix (uri, "file:") ? g_file_new_for_uri (uri) : NULL;
  graph = fb_graph_parse (text, -1, folder, NULL);
  return graph ? fb_document_new_restored (graph, name ? name : "Untitled", file) : NULL;
}

GPtrArray *
fb_draft_claim_orphans (void)
{
  g_autofree char *folder = drafts_folder ();
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);
  GPtrArray *orphans = g_ptr_array_new ();
  const char *name;

  while (dir && (name = g_dir_read_name (dir))) {
    g_autofree char *stem = g_strndup (name, strcspn (name, "."));
    FbDocument *document;
    FbDraft *draft;

    if (!g_str_has_suffix (name, ".info"))
      continue;
    draft = draft_at (stem);
    if (take_lock (draft, 0) && (document = read_draft (draft))) {
      follow (draft, document);
      g_ptr_array_add (orphans, draft);
    } else {
      fb_draft_release (draft);
    }
  }
  return orphans;
}

FbDocument *
fb_draft_get_document (FbDraft *draft)
{
  return draft->document;
}

void
fb_draft_discard (FbDraft *draft)
{
  delete_files (draft);
  fb_draft_release (draft);
}

void
fb_draft_release (FbDraft *draft)
{
  stop_writing (draft, FALSE);
  drop_lock (draft);
  if (draft->document)
    g_signal_handlers_disconnect_by_data (draft->document, draft);
  g_clear_object (&draft->document);
  g_free (draft->graph_path);
  g_free (draft->info_path);
  g_free (draft);
}

#include "document/watch.h"

#define REST_MS 150

struct _FbWatch {
  GFile *file;
  GFileMonitor *monitor;
  char *etag;
  guint timer;
  void (*changed) (gpointer data);
  gpointer data;
};

/* GIO's tag is the time alone, which two writes in quick succession may share. */
static char *
read_etag (GFile *file)
{
  g_autoptr (GFileInfo) info = g_file_query_info (file, "etag::value,standard::size,unix::inode",
                                                  G_FILE_QUERY_INFO_NONE, NULL, NULL);

  return info
           ? g_strdup_printf ("%s %" G_GOFFSET_FORMAT " %" G_GUINT64_FORMAT,
                              g_file_info_get_etag (info), g_file_info_get_size (info),
                              g_file_info_get_attribute_uint64 (info, G_FILE_ATTRIBUTE_UNIX_INODE))
           : NULL;
}

static void
on_rest (gpointer data)
{
  FbWatch *watch = data;
  g_autofree char *old = watch->etag;

  watch->timer = 0;
  watch->etag = read_etag (watch->file);
  if (watch->etag && g_strcmp0 (watch->etag, old) != 0)
    watch->changed (watch->data);
}

static void
on_event (FbWatch *watch)
{
  g_clear_handle_id (&watch->timer, g_source_remove);
  watch->timer = g_timeout_add_once (REST_MS, on_rest, watch);
}

FbWatch *
fb_watch_new (GFile *file, void (*changed) (gpointer data), gpointer data)
{
  FbWatch *watch = g_new (FbWatch, 1);

  *watch = (FbWatch){
    .file = g_object_ref (file),
    .etag = read_etag (file),
    .changed = changed,
    .data = data,
  };
  return watch;
}

void
fb_watch_start (FbWatch *watch)
{
  watch->monitor = g_file_monitor_file (watch->file, G_FILE_MONITOR_NONE, NULL, NULL);
  if (watch->monitor)
    g_signal_connect_swapped (watch->monitor, "changed", G_CALLBACK (on_event), watch);
  on_event (watch);
}

void
fb_watch_free (FbWatch *watch)
{
  if (watch->monitor)
    g_signal_handlers_disconnect_by_data (watch->monitor, watch);
  g_clear_object (&watch->monitor);
  g_clear_handle_id (&watch->timer, g_source_remove);
  g_object_unref (watch->file);
  g_free (watch->etag);
  g_free (watch);
}

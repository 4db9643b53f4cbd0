#include "document/recent.h"

#include <gtk/gtk.h>

#define MIME_TYPE "application/x-fuseboard+json"

void
fb_recent_add (GFile *file)
{
  g_autofree char *uri = g_file_get_uri (file);
  GtkRecentData data = {
    .mime_type = MIME_TYPE,
    .app_name = "Fuseboard",
    .app_exec = "fuseboard %f",
  };

  gtk_recent_manager_add_full (gtk_recent_manager_get_default (), uri, &data);
}

static int
newest_first (gconstpointer a, gconstpointer b)
{
  return g_date_time_compare (gtk_recent_info_get_modified ((GtkRecentInfo *)b),
                              gtk_recent_info_get_modified ((GtkRecentInfo *)a));
}

GPtrArray *
fb_recent_list (guint limit)
{
  GPtrArray *files = g_ptr_array_new_with_free_func (g_object_unref);
  GList *items = gtk_recent_manager_get_items (gtk_recent_manager_get_default ());

  items = g_list_sort (items, newest_first);
  for (GList *item = items; item && files->len < limit; item = item->next)
    if (gtk_recent_info_has_application (item->data, "Fuseboard")
        && gtk_recent_info_exists (item->data))
      g_ptr_array_add (files, g_file_new_for_uri (gtk_recent_info_get_uri (item->data)));
  g_list_free_full (items, (GDestroyNotify)gtk_recent_info_unref);
  return files;
}

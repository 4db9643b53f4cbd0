/* A group's details: its reasons, and a row for each candidate. */

#include "base/text.h"
#include "interop/interop.h"
#include "run/groups.h"
#include "viewer/details.h"
#include "viewer/parts.h"

/* Rows built at once; a button adds as many again. */
#define BATCH 30

typedef struct {
  FbRunner *runner;
  JsonObject *group;
  GPtrArray *candidates; /* sorted */
  guint shown;
} List;

static void
list_free (gpointer data)
{
  List *list = data;

  json_object_unref (list->group);
  g_ptr_array_unref (list->candidates);
  g_free (list);
}

static gboolean
has_state (JsonObject *candidate, const char *state)
{
  return g_str_equal (fb_json_get_string (candidate, "state", "untried"), state);
}

static gboolean
is_chosen (JsonObject *group, JsonObject *candidate)
{
  return g_strcmp0 (fb_json_get_string (group, "engine", NULL),
                    fb_json_get_string (candidate, "id", ""))
         == 0;
}

/* The one in use, then those that went wrong, which are news, then the others by time. */
static double
rank (JsonObject *group, JsonObject *candidate)
{
  if (is_chosen (group, candidate))
    return -2;
  if (has_state (candidate, "wrong") || has_state (candidate, "crashed"))
    return -1;
  return fb_json_get_real (candidate, "time_us",
                           has_state (candidate, "refused") ? INFINITY : G_MAXDOUBLE);
}

static int
compare_candidates (gconstpointer a, gconstpointer b, gpointer group)
{
  double x = rank (group, *(JsonObject *const *)a), y = rank (group, *(JsonObject *const *)b);

  return (x > y) - (x < y);
}

static void
on_pin (GtkWidget *button, List *list)
{
  g_autoptr (JsonObject) group = json_object_ref (list->group);
  JsonObject *candidate = g_object_get_data (G_OBJECT (button), "candidate");
  gboolean pinned = fb_json_get_bool (group, "pinned", FALSE) && is_chosen (group, candidate);

  fb_runner_pin (list->runner, fb_json_get_string (group, "key", ""),
                 pinned ? NULL : fb_json_get_string (candidate, "id", ""));
}

static void
on_inspect (GtkWidget *button, List *list)
{
  fb_runner_inspect (
    list->runner, fb_json_get_string (list->group, "key", ""),
    fb_json_get_string (g_object_get_data (G_OBJECT (button), "candidate"), "id", ""));
}

static void
on_export (GtkWidget *button, List *list)
{
  fb_interop_export_reproducer (FB_WINDOW (gtk_widget_get_root (button)),
                                fb_runner_get_report (list->runner),
                                fb_json_get_string (list->group, "key", ""),
                                g_object_get_data (G_OBJECT (button), "candidate"));
}

static void
add_button (GtkWidget *box, GtkWidget *button, GCallback callback, List *list,
            JsonObject *candidate)
{
  g_object_set_data (G_OBJECT (button), "candidate", candidate);
  gtk_widget_set_sensitive (button, !fb_runner_is_stale (list->runner));
  g_signal_connect (fb_box_add (box, button), "clicked", callback, list);
}

static char *
describe (JsonObject *candidate)
{
  GString *text = g_string_new (fb_run_by_title (fb_json_get_string (candidate, "by", "")));
  double error = fb_json_get_real (candidate, "error", -1);
  double workspace = fb_json_get_real (candidate, "workspace", 0);

  if (error >= 0 && isfinite (error)) {
    g_autofree char *share = fb_format_real (error, error < 1 ? 2 : 4);

    g_string_append_printf (text, " · error %s× its bound", share);
  }
  if (workspace > 0) {
    g_autofree char *size = fb_format_bytes (workspace);

    g_string_append_printf (text, " · %s workspace", size);
  }
  FB_JSON_EACH (note, fb_json_get_array (candidate, "notes"))
    g_string_append_printf (text, " · %s", fb_json_as_string (note, ""));
  FB_JSON_EACH_MEMBER (knob, value, fb_json_get_object (candidate, "knobs"))
    g_string_append_printf (text, " · %s\u00a0%" G_GINT64_FORMAT, knob, fb_json_as_int (value, 0));
  return g_string_free (text, FALSE);
}

static GtkWidget *
outcome_label_new (JsonObject *candidate)
{
  double time = fb_json_get_real (candidate, "time_us", NAN);
  gboolean timed = has_state (candidate, "ok") && time > 0;
  gboolean bad = has_state (candidate, "wrong") || has_state (candidate, "crashed");
  g_autofree char *text =
    timed ? fb_format_time (time) : g_strdup (fb_json_get_string (candidate, "state", "untried"));
  GtkWidget *label = fb_label_new (text, timed ? "numeric" : bad ? "error heading" : "dim-label");

  gtk_label_set_ellipsize (GTK_LABEL (label), PANGO_ELLIPSIZE_NONE);
  return label;
}

static GtkWidget *
row_new (List *list, JsonObject *candidate)
{
  gboolean chosen = is_chosen (list->group, candidate), wrong = has_state (candidate, "wrong");
  gboolean pinned = chosen && fb_json_get_bool (list->group, "pinned", FALSE);
  const char *id = fb_json_get_string (candidate, "id", ""),
             *why = fb_json_get_string (candidate, "why", NULL);
  GtkWidget *row = fb_column_new (1), *top = fb_box_add (row, fb_row_new (8));
  g_autofree char *details = describe (candidate);

  gtk_widget_add_css_class (row, "candidate");
  fb_widget_set_class (row, "chosen", chosen);
  g_object_set (fb_box_add (top, fb_label_new (id, chosen ? "heading" : NULL)), "hexpand", TRUE,
                "tooltip-text", id, NULL);
  if (chosen)
    g_object_set (fb_box_add (top, fb_label_new (pinned ? "pinned" : "in use", "accent")),
                  "ellipsize", PANGO_ELLIPSIZE_NONE, NULL);
  fb_box_add (top, outcome_label_new (candidate));
  if (pinned || has_state (candidate, "ok") || has_state (candidate, "untried")) {
    g_autofree char *name = g_strconcat (pinned ? "Unpin " : "Pin ", id, NULL);
    GtkWidget *pin = fb_icon_button_new ("view-pin-symbolic", pinned ? "Unpin" : "Pin This Engine");

    fb_widget_set_label (pin, name);
    gtk_widget_add_css_class (pin, "small");
    fb_widget_set_class (pin, "flat", !pinned);
    add_button (top, pin, G_CALLBACK (on_pin), list, candidate);
  }
  fb_box_add (row, fb_prose_new (details, "caption dim-label"));
  if (why)
    fb_box_add (row, fb_prose_new (why, "caption"));
  if (wrong || has_state (candidate, "crashed")) {
    GtkWidget *buttons = fb_box_add (row, fb_row_new (6));

    gtk_widget_set_margin_top (buttons, 3);
    if (wrong)
      add_button (buttons, fb_button_new ("Show Beside Reference", NULL, NULL),
                  G_CALLBACK (on_inspect), list, candidate);
    if (g_str_equal (fb_json_get_string (candidate, "by", ""), "cudnn"))
      add_button (buttons, fb_button_new ("Export Reproducer…", NULL, NULL), G_CALLBACK (on_export),
                  list, candidate);
  }
  return row;
}

static void
show_more (GtkWidget *button, List *list)
{
  GtkWidget *rows = gtk_widget_get_prev_sibling (button);

  for (guint end = MIN (list->shown + BATCH, list->candidates->len); list->shown < end;)
    fb_box_add (rows, row_new (list, list->candidates->pdata[list->shown++]));
  gtk_widget_set_visible (button, list->shown < list->candidates->len);
}

void
fb_group_details (GtkWidget *box, FbRunner *runner, const FbRunGroup *group)
{
  g_autofree char *nodes = g_strjoinv (", ", group->nodes);
  GtkWidget *header = fb_box_add (box, fb_column_new (0));
  List *list = g_new (List, 1);

  *list = (List){ runner, json_object_ref (group->json), g_ptr_array_new () };
  g_object_set_data_full (G_OBJECT (header), "list", list, list_free);
  fb_box_add (header, fb_prose_new (nodes, "heading"));
  fb_box_add (header, fb_prose_new (group->caption, "dim-label"));
  fb_group_reasons (box, runner, group);

  FB_JSON_EACH_OBJECT (candidate, fb_json_get_array (group->json, "candidates"))
    g_ptr_array_add (list->candidates, candidate);
  if (list->candidates->len == 0)
    return;
  g_ptr_array_sort_with_data (list->candidates, compare_candidates, group->json);

  g_autofree char *title =
    g_strdup_printf ("%u candidate%s", list->candidates->len, list->candidates->len > 1 ? "s" : "");
  fb_box_add (box, fb_label_new (title, "heading"));
  fb_box_add (box, fb_column_new (0));

  GtkWidget *more = fb_box_add (box, fb_button_new ("Show More", NULL, NULL));
  g_signal_connect (more, "clicked", G_CALLBACK (show_more), list);
  show_more (more, list);
}

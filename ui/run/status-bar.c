#include "base/text.h"
#include "run/control.h"
#include "run/groups.h"
#include "viewer/pages.h"
#include "viewer/parts.h"

#include <math.h>

#define FB_TYPE_STATUS_BAR (fb_status_bar_get_type ())
G_DECLARE_FINAL_TYPE (FbStatusBar, fb_status_bar, FB, STATUS_BAR, GtkBox)

struct _FbStatusBar {
  GtkBox parent_instance;

  FbRunner *runner;
  GtkWidget *problem, *summary, *activity, *bar, *spinner, *retry, *faster;
};

G_DEFINE_FINAL_TYPE (FbStatusBar, fb_status_bar, GTK_TYPE_BOX)

/* Why "auto" chose the CPU, or NULL. The worker words that for the command line. */
static char *
explain_device (FbClient *client)
{
  const char *why = fb_json_get_string (fb_client_get_device (client), "why", NULL);
  GString *text;

  if (!why)
    return NULL;
  text = g_string_new (why);
  g_string_replace (text, "use a GPU elsewhere with --via", "choose a remote host", 1);
  return g_string_free (text, FALSE);
}

static void
update_activity (FbStatusBar *self)
{
  FbClient *client = fb_runner_get_client (self->runner);
  FbClientState state = fb_client_get_state (client);
  gboolean failed = state == FB_CLIENT_FAILED;
  double fraction;
  gboolean busy =
    (fb_runner_is_busy (self->runner, &fraction) || state != FB_CLIENT_READY) && !failed;
  g_autofree char *why = NULL;
  const char *text = fb_runner_get_activity (self->runner);

  if (state != FB_CLIENT_READY)
    text = failed ? NULL : fb_client_get_status (client);
  else if (!text)
    text = why = explain_device (client);
  fb_label_show (self->activity, text);
  fb_widget_set_tip (self->activity, text);
  gtk_widget_set_visible (self->bar, state == FB_CLIENT_READY && !isnan (fraction));
  if (!isnan (fraction))
    gtk_progress_bar_set_fraction (GTK_PROGRESS_BAR (self->bar), fraction);
  gtk_spinner_set_spinning (GTK_SPINNER (self->spinner), busy);
  gtk_widget_set_visible (self->retry, failed);
}

/* The report knows when another choice of engines would clearly win. */
static void
offer_faster (FbStatusBar *self, JsonObject *report)
{
  JsonObject *faster = fb_json_get_object (report, "faster");
  double gain = fb_report_time (report) / fb_json_get_real (faster, "time_us", NAN);
  g_autofree char *times = fb_format_real (gain, 2);
  g_autofree char *label = g_strdup_printf ("Use the Fastest Engines: about %s× as fast", times);

  gtk_widget_set_visible (self->faster, gain > 1);
  if (gain > 1)
    gtk_button_set_label (GTK_BUTTON (self->faster), label);
}

static void
update (FbStatusBar *self)
{
  FbClient *client = fb_runner_get_client (self->runner);
  JsonObject *report = fb_runner_get_report (self->runner);
  gboolean stale = fb_runner_is_stale (self->runner);
  g_autofree char *problem = fb_client_get_state (client) == FB_CLIENT_FAILED
                               ? g_strdup (fb_client_get_status (client))
                               : fb_report_first_error (stale ? NULL : report);

  fb_label_show (self->summary, fb_runner_get_summary (self->runner));
  fb_label_show (self->problem, problem);
  gtk_widget_set_tooltip_text (self->problem, problem);
  fb_widget_set_class (self->summary, "stale", stale);
  offer_faster (self, stale ? NULL : report);
  update_activity (self);
}

static void
fb_status_bar_class_init (FbStatusBarClass *klass)
{
}

static GtkWidget *
add_label (FbStatusBar *self, const char *classes)
{
  GtkWidget *label = fb_box_add (GTK_WIDGET (self), fb_label_new (NULL, classes));

  gtk_label_set_single_line_mode (GTK_LABEL (label), TRUE);
  return label;
}

static void
fb_status_bar_init (FbStatusBar *self)
{
  GtkWidget *box = GTK_WIDGET (self);

  gtk_box_set_spacing (GTK_BOX (self), 12);
  gtk_widget_add_css_class (box, "run-status");
  self->summary = add_label (self, "numeric");
  self->faster = fb_box_add (box, fb_button_new ("", "run.engines", "fastest"));
  self->problem = add_label (self, "error");
  self->retry = fb_box_add (box, fb_button_new ("Try Again", "run.start", NULL));
  fb_box_add (box, g_object_new (GTK_TYPE_BOX, "hexpand", TRUE, NULL));
  self->activity = add_label (self, "dim-label numeric");
  gtk_label_set_max_width_chars (GTK_LABEL (self->activity), 70);
  self->bar =
    fb_box_add (box, g_object_new (GTK_TYPE_PROGRESS_BAR, "valign", GTK_ALIGN_CENTER, NULL));
  fb_widget_set_label (self->bar, "Progress");
  self->spinner = fb_box_add (box, gtk_spinner_new ());
  gtk_widget_set_name (self->summary, "run-summary");
  gtk_widget_set_name (self->activity, "run-activity");
}

GtkWidget *
fb_status_bar_new (FbRunner *runner)
{
  FbStatusBar *self = g_object_new (FB_TYPE_STATUS_BAR, NULL);

  self->runner = fb_widget_keep (GTK_WIDGET (self), runner);
  g_signal_connect_object (runner, "changed", G_CALLBACK (update), self, G_CONNECT_SWAPPED);
  g_signal_connect_object (runner, "progress", G_CALLBACK (update_activity), self,
                           G_CONNECT_SWAPPED);
  update (self);
  return GTK_WIDGET (self);
}

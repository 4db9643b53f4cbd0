/* The header bar's device menu, Live and Run. */

#include "run/control.h"
#include "viewer/pages.h"
#include "viewer/parts.h"
#include "worker/client/hosts.h"

#define FB_TYPE_RUN_CONTROLS (fb_run_controls_get_type ())
G_DECLARE_FINAL_TYPE (FbRunControls, fb_run_controls, FB, RUN_CONTROLS, GtkBox)

struct _FbRunControls {
  GtkBox parent_instance;

  FbRunner *runner;
  GtkWidget *button, *icon, *label;
  GMenu *devices, *profiles, *hosts;
  FbClient *surveyor; /* while it is being asked */
  gboolean surveyed;
};

G_DEFINE_FINAL_TYPE (FbRunControls, fb_run_controls, GTK_TYPE_BOX)

static void
add_choice (GMenu *menu, const char *label, const char *prefix, const char *name)
{
  g_autofree char *choice = g_strconcat (prefix, name, NULL);

  fb_menu_add (menu, label, "run.device", choice);
}

static void
on_survey (GObject *source, GAsyncResult *result, gpointer data)
{
  g_autoptr (FbRunControls) self = data;
  g_autoptr (JsonObject) survey = fb_client_list_devices_finish (result, NULL);

  /* A change of device ends the question, and it is asked again. */
  self->surveyed = survey != NULL;
  g_clear_object (&self->surveyor);
  if (!gtk_widget_get_root (GTK_WIDGET (self)))
    return;
  FB_JSON_EACH_OBJECT (device, fb_json_get_array (survey, "devices")) {
    const char *id = fb_json_get_string (device, "id", "cpu");
    g_autofree char *label =
      g_strdup_printf ("%s (%s)", fb_json_get_string (device, "name", ""), id);

    if (!g_str_equal (id, "cpu"))
      add_choice (self->devices, label, "", id);
  }
  FB_JSON_EACH (profile, fb_json_get_array (survey, "profiles")) {
    const char *name = fb_json_as_string (profile, "");
    g_autofree char *label = g_ascii_strup (name, -1);

    add_choice (self->profiles, label, "profile:", name);
  }
}

static void
on_menu_opening (GtkMenuButton *button, gpointer data)
{
  FbRunControls *self = data;
  g_autoptr (GPtrArray) hosts = fb_hosts_load (NULL);

  g_menu_remove_all (self->hosts);
  if (hosts)
    FB_EACH (FbHost, host, hosts)
      add_choice (self->hosts, host->name, "host:", host->name);
}

/* The menu lists this computer's devices, which a remote or a failed worker cannot tell. */
static void
survey (FbRunControls *self, FbClient *client)
{
  gboolean able =
    !fb_runner_get_via (self->runner) && fb_client_get_state (client) == FB_CLIENT_READY;

  self->surveyor = able ? g_object_ref (client) : fb_client_new ("cpu", NULL);
  fb_client_list_devices (self->surveyor, NULL, on_survey, g_object_ref (self));
}

static char *
name_device (FbRunner *runner, FbClient *client)
{
  JsonObject *device = fb_client_get_device (client);
  const char *host = fb_runner_get_host (runner), *name = fb_json_get_string (device, "name", NULL);

  if (g_str_equal (fb_json_get_string (device, "kind", ""), "cpu"))
    name = "CPU";
  if (name && g_str_has_prefix (name, "NVIDIA "))
    name += strlen ("NVIDIA ");
  if (!name && !host)
    return g_strdup (fb_client_get_state (client) == FB_CLIENT_FAILED ? "No Device" : "Starting…");
  if (host)
    return name ? g_strdup_printf ("%s on %s", name, host) : g_strdup (host);
  return g_strconcat (name, fb_runner_only_plans (runner) ? " Profile" : NULL, NULL);
}

static void
update (FbRunControls *self)
{
  static const char *const icons[] = {
    [FB_CLIENT_STARTING] = "content-loading-symbolic",
    [FB_CLIENT_QUEUED] = "content-loading-symbolic",
    [FB_CLIENT_LOST] = "view-refresh-symbolic",
    [FB_CLIENT_FAILED] = "dialog-warning-symbolic",
  };
  FbClient *client = fb_runner_get_client (self->runner);
  FbClientState state = fb_client_get_state (client);
  g_autofree char *name = name_device (self->runner, client);

  gtk_label_set_text (GTK_LABEL (self->label), name);
  gtk_label_set_width_chars (GTK_LABEL (self->label), (int)MIN (g_utf8_strlen (name, -1) + 1, 16));
  gtk_image_set_from_icon_name (GTK_IMAGE (self->icon), icons[state]);
  gtk_widget_set_visible (self->icon, icons[state] != NULL);
  gtk_widget_set_tooltip_text (gtk_widget_get_parent (self->label), fb_client_get_status (client));
  if (!self->surveyed && !self->surveyor && (state == FB_CLIENT_READY || state == FB_CLIENT_FAILED))
    survey (self, client);
}

static void
fb_run_controls_class_init (FbRunControlsClass *klass)
{
  GtkWidgetClass *widget = GTK_WIDGET_CLASS (klass);

  gtk_widget_class_set_template_from_resource (widget, FB_RESOURCE ("viewer/controls.ui"));
  gtk_widget_class_bind_template_child (widget, FbRunControls, button);
  gtk_widget_class_bind_template_child (widget, FbRunControls, icon);
  gtk_widget_class_bind_template_child (widget, FbRunControls, label);
  gtk_widget_class_bind_template_child (widget, FbRunControls, devices);
  gtk_widget_class_bind_template_child (widget, FbRunControls, profiles);
  gtk_widget_class_bind_template_child (widget, FbRunControls, hosts);
}

static void
fb_run_controls_init (FbRunControls *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
  gtk_menu_button_set_create_popup_func (GTK_MENU_BUTTON (self->button), on_menu_opening, self,
                                         NULL);
}

GtkWidget *
fb_run_controls_new (FbRunner *runner)
{
  FbRunControls *self = g_object_new (FB_TYPE_RUN_CONTROLS, NULL);

  self->runner = fb_widget_keep (GTK_WIDGET (self), runner);
  g_signal_connect_object (runner, "changed", G_CALLBACK (update), self, G_CONNECT_SWAPPED);
  update (self);
  return GTK_WIDGET (self);
}

#include "run/dialogs.h"
#include "viewer/parts.h"
#include "worker/client/hosts.h"

#define FB_TYPE_HOSTS_DIALOG (fb_hosts_dialog_get_type ())
G_DECLARE_FINAL_TYPE (FbHostsDialog, fb_hosts_dialog, FB, HOSTS_DIALOG, AdwWindow)

struct _FbHostsDialog {
  AdwWindow parent_instance;

  GActionGroup *actions;
  GtkWidget *saved, *problem;
  GtkListBox *list;
  GtkEditable *name, *via;
};

G_DEFINE_FINAL_TYPE (FbHostsDialog, fb_hosts_dialog, ADW_TYPE_WINDOW)

static void
show_problem (FbHostsDialog *self, const GError *error)
{
  fb_label_show (self->problem, error ? error->message : NULL);
}

static void
list_hosts (FbHostsDialog *self)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GPtrArray) hosts = fb_hosts_load (&error);

  for (GtkListBoxRow *row; (row = gtk_list_box_get_row_at_index (self->list, 0));)
    gtk_list_box_remove (self->list, GTK_WIDGET (row));
  gtk_widget_set_visible (self->saved, hosts && hosts->len > 0);
  if (!hosts) {
    show_problem (self, error);
    return;
  }
  FB_EACH (FbHost, host, hosts) {
    g_autofree char *title = g_markup_escape_text (host->name, -1);
    g_autofree char *subtitle = g_markup_escape_text (host->via, -1);
    GtkWidget *row = g_object_new (ADW_TYPE_ACTION_ROW, "title", title, "subtitle", subtitle, NULL);
    GtkWidget *button = fb_icon_button_new ("user-trash-symbolic", "Remove Host");

    gtk_actionable_set_action_name (GTK_ACTIONABLE (button), "hosts.remove");
    gtk_actionable_set_action_target (GTK_ACTIONABLE (button), "s", host->name);
    adw_action_row_add_suffix (ADW_ACTION_ROW (row), button);
    gtk_list_box_append (self->list, row);
  }
}

static void
on_remove (GtkWidget *widget, const char *action, GVariant *name)
{
  FbHostsDialog *self = FB_HOSTS_DIALOG (widget);
  g_autoptr (GError) error = NULL;

  fb_hosts_remove (g_variant_get_string (name, NULL), &error);
  show_problem (self, error);
  list_hosts (self);
}

static void
on_add (FbHostsDialog *self)
{
  g_autofree char *via = g_strstrip (g_strdup (gtk_editable_get_text (self->via)));
  g_autofree char *typed = g_strstrip (g_strdup (gtk_editable_get_text (self->name)));
  const char *name = *typed ? typed : via;
  g_autofree char *choice = g_strconcat ("host:", name, NULL);
  g_autoptr (GError) error = NULL;

  if (!fb_hosts_add (name, via, &error)) {
    show_problem (self, error);
    return;
  }
  g_action_group_change_action_state (self->actions, "device", g_variant_new_string (choice));
  gtk_window_destroy (GTK_WINDOW (self));
}

static void
fb_hosts_dialog_class_init (FbHostsDialogClass *klass)
{
  GtkWidgetClass *widget = GTK_WIDGET_CLASS (klass);

  gtk_widget_class_set_template_from_resource (widget, FB_RESOURCE ("viewer/hosts-dialog.ui"));
  gtk_widget_class_bind_template_child (widget, FbHostsDialog, saved);
  gtk_widget_class_bind_template_child (widget, FbHostsDialog, problem);
  gtk_widget_class_bind_template_child (widget, FbHostsDialog, list);
  gtk_widget_class_bind_template_child (widget, FbHostsDialog, name);
  gtk_widget_class_bind_template_child (widget, FbHostsDialog, via);
  gtk_widget_class_bind_template_callback (widget, on_add);
  gtk_widget_class_install_action (widget, "hosts.remove", "s", on_remove);
  gtk_widget_class_add_binding_action (widget, GDK_KEY_Escape, 0, "window.close", NULL);
}

static void
fb_hosts_dialog_init (FbHostsDialog *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
  list_hosts (self);
}

void
fb_hosts_dialog_show (FbRunner *runner)
{
  FbHostsDialog *self =
    g_object_new (FB_TYPE_HOSTS_DIALOG, "transient-for", fb_active_window (), NULL);

  self->actions = fb_runner_get_actions (fb_widget_keep (GTK_WIDGET (self), runner));
  gtk_window_present (GTK_WINDOW (self));
  gtk_widget_grab_focus (GTK_WIDGET (self->via));
}

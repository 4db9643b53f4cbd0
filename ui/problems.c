#include "problems.h"

#include "base/text.h"
#include "idle.h"
#include "run/analysis.h"
#include "widgets.h"

#define MAX_ROWS 100
#define MAX_BAD_OUTPUTS 4

struct _FbProblems {
  GtkBox parent_instance;
  FbRunner *runner;
  GtkListBox *list;
  guint count, idle;
  char *shown;
};

G_DEFINE_FINAL_TYPE (FbProblems, fb_problems, GTK_TYPE_BOX)

void
fb_problem_describe (const FbDiagnostic *diagnostic, GString *text)
{
  g_autoptr (JsonObject) json = fb_diagnostic_to_json (diagnostic);
  g_autofree char *line = fb_json_format_object (json, FB_JSON_LINE);

  g_string_append (text, line);
}

static void
on_fix (GtkWidget *button, FbDocument *document)
{
  fb_document_apply_fix (document, g_object_get_data (G_OBJECT (button), "graph"),
                         g_object_get_data (G_OBJECT (button), "fix"));
}

static void
append_fixes (GtkBox *box, FbDocument *document, FbGraph *graph, const FbDiagnostic *diagnostic)
{
  FB_JSON_EACH_OBJECT (fix, diagnostic->fixes) {
    const char *label = fb_json_get_string (fix, "label", "Fix");
    GtkWidget *button = g_object_new (GTK_TYPE_BUTTON, "child", fb_label_new (label, NULL),
                                      "halign", GTK_ALIGN_START, "valign", GTK_ALIGN_CENTER, NULL);

    fb_widget_set_label (button, label);
    gtk_widget_add_css_class (button, "fix");
    g_object_set_data (G_OBJECT (button), "graph", graph);
    g_object_set_data_full (G_OBJECT (button), "fix", json_object_ref (fix),
                            (GDestroyNotify)json_object_unref);
    g_signal_connect_object (button, "clicked", G_CALLBACK (on_fix), document, 0);
    gtk_box_append (box, button);
  }
}

static GtkWidget *
message_new (const FbDiagnostic *diagnostic)
{
  g_autofree char *text = g_strjoin (
    " ", diagnostic->message, fb_json_length (diagnostic->fixes) ? NULL : diagnostic->fix, NULL);

  return fb_paragraph_new (text, NULL);
}

GtkWidget *
fb_problem_card_new (FbDocument *document, const FbDiagnostic *diagnostic)
{
  GtkWidget *card = gtk_box_new (GTK_ORIENTATION_VERTICAL, 6);

  gtk_widget_add_css_class (card, "problem");
  fb_widget_set_class (card, "severe", diagnostic->severity == FB_SEVERITY_ERROR);
  gtk_box_append (GTK_BOX (card), message_new (diagnostic));
  append_fixes (GTK_BOX (card), document, fb_document_get_shown (document), diagnostic);
  return card;
}

static GtkWidget *
row_new (FbDocument *document, const FbDiagnostic *diagnostic, GtkSizeGroup *names)
{
  static const char *const icons[] = {
    [FB_SEVERITY_ERROR] = "dialog-error-symbolic",
    [FB_SEVERITY_WARNING] = "dialog-warning-symbolic",
    [FB_SEVERITY_NOTE] = "dialog-information-symbolic",
  };
  GtkBox *box = GTK_BOX (gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 10));
  GtkWidget *icon = gtk_image_new_from_icon_name (icons[diagnostic->severity]);
  GtkWidget *node = fb_label_new (diagnostic->node ? diagnostic->node : "graph", "heading");
  GtkWidget *message = message_new (diagnostic);
  GtkWidget *row = g_object_new (GTK_TYPE_LIST_BOX_ROW, "child", box, NULL);

  gtk_widget_add_css_class (icon, fb_severity_name (diagnostic->severity));
  fb_widget_set_label (icon, fb_severity_name (diagnostic->severity));
  gtk_label_set_width_chars (
    GTK_LABEL (node), CLAMP (g_utf8_strlen (gtk_label_get_text (GTK_LABEL (node)), -1), 4, 32));
  gtk_label_set_max_width_chars (GTK_LABEL (node), 32);
  gtk_label_set_ellipsize (GTK_LABEL (node), PANGO_ELLIPSIZE_START);
  fb_widget_set_tip (node, diagnostic->node);
  gtk_size_group_add_widget (names, node);
  gtk_widget_set_hexpand (message, TRUE);
  gtk_box_append (box, icon);
  gtk_box_append (box, node);
  gtk_box_append (box, message);
  append_fixes (box, document, NULL, diagnostic);
  g_object_set_data_full (G_OBJECT (row), "node", g_strdup (diagnostic->node), g_free);
  return row;
}

/* NULL if all of that output is finite. */
static FbDiagnostic *
check_output (const char *id, JsonObject *output)
{
  gint64 nans = fb_json_get_int (output, "nan", 0);
  gint64 count = nans > 0 ? nans : fb_json_get_int (output, "inf", 0);
  g_autofree char *number = fb_format_count (count);

  if (count == 0)
    return NULL;
  return fb_diagnostic_new (
    FB_SEVERITY_WARNING, id,
    "%s of its values %s %s. Find Source, on the Tensor page, leads to the cause.", number,
    count == 1 ? "is" : "are", nans > 0 ? "NaN" : "infinite");
}

/* The node where a NaN or an infinity begins, which stands for the output if just one has any. */
static void
add_health (FbProblems *self, GPtrArray *found)
{
  guint start = found->len;
  FbDiagnostic *warning;

  FB_JSON_EACH_MEMBER (id, output,
                       fb_json_get_object (fb_runner_get_report (self->runner), "outputs"))
    if ((warning = check_output (id, fb_json_as_object (output))))
      g_ptr_array_add (found, warning);

  /* One bad value spoils every gradient of a model. */
  guint count = found->len - start;
  if (count > MAX_BAD_OUTPUTS) {
    warning = fb_diagnostic_new (FB_SEVERITY_WARNING, ((FbDiagnostic *)found->pdata[start])->node,
                                 "It and %u other results hold NaNs or infinities.", count - 1);
    g_ptr_array_set_size (found, (int)start);
    g_ptr_array_add (found, warning);
  }

  JsonObject *source = fb_json_as_object (
    fb_json_at (fb_json_get_array (fb_runner_get_health (self->runner)->answer, "diagnostics"), 0));
  if (!source)
    return;
  if (count == 1)
    g_ptr_array_remove_index (found, start);
  g_ptr_array_insert (found, (int)start, fb_diagnostic_from_json (source));
}

/* A run's report repeats what the graph already says. */
static void
add_run_problems (FbProblems *self, GPtrArray *all, GPtrArray *owned)
{
  g_autoptr (GHashTable) known = g_hash_table_new (g_str_hash, g_str_equal);

  if (fb_runner_is_stale (self->runner))
    return;
  FB_EACH (FbDiagnostic, diagnostic, all)
    g_hash_table_add (known, diagnostic->message);
  FB_JSON_EACH_OBJECT (entry,
                       fb_json_get_array (fb_runner_get_report (self->runner), "diagnostics"))
    if (!g_hash_table_contains (known, fb_json_get_string (entry, "message", ""))) {
      g_ptr_array_add (owned, fb_diagnostic_from_json (entry));
    }
  add_health (self, owned);
  g_ptr_array_extend (all, owned, NULL, NULL);
}

static void
refill (FbProblems *self, GPtrArray *all)
{
  g_autoptr (GString) text = g_string_new (NULL);
  g_autoptr (GtkSizeGroup) names = gtk_size_group_new (GTK_SIZE_GROUP_HORIZONTAL);
  GtkListBoxRow *row;

  for (guint i = 0; i < MIN (all->len, MAX_ROWS); i++)
    fb_problem_describe (all->pdata[i], text);
  if (g_strcmp0 (text->str, self->shown) == 0)
    return;
  g_free (self->shown);
  self->shown = g_strdup (text->str);
  fb_widget_yield_focus (GTK_WIDGET (self->list));
  while ((row = gtk_list_box_get_row_at_index (self->list, 0)))
    gtk_list_box_remove (self->list, GTK_WIDGET (row));
  for (guint i = 0; i < MIN (all->len, MAX_ROWS); i++)
    gtk_list_box_append (self->list,
                         row_new (fb_runner_get_document (self->runner), all->pdata[i], names));
  if (all->len > MAX_ROWS)
    gtk_list_box_append (self->list, fb_label_new ("More will show as these are mended.", "hint"));
}

static void
update (gpointer data)
{
  FbProblems *self = data;
  g_autoptr (GPtrArray) all =
    fb_graph_list_diagnostics (fb_document_get_graph (fb_runner_get_document (self->runner)));
  g_autoptr (GPtrArray) owned = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_diagnostic_free);

  self->idle = 0;
  add_run_problems (self, all, owned);
  if (gtk_widget_get_mapped (GTK_WIDGET (self)))
    refill (self, all);
  if (self->count != all->len) {
    self->count = all->len;
    g_object_notify (G_OBJECT (self), "title");
  }
}

static void
queue_update (FbProblems *self)
{
  if (!self->idle && self->runner)
    self->idle = fb_idle_once (update, self);
}

static void
on_row_activated (FbProblems *self, GtkListBoxRow *row)
{
  const char *id = g_object_get_data (G_OBJECT (row), "node");

  if (id)
    fb_document_reveal (fb_runner_get_document (self->runner), id);
}

GtkWidget *
fb_problems_new (FbRunner *runner)
{
  FbProblems *self = g_object_new (FB_TYPE_PROBLEMS, NULL);

  self->runner = g_object_ref (runner);
  g_signal_connect_object (runner, "changed", G_CALLBACK (queue_update), self, G_CONNECT_SWAPPED);
  g_signal_connect_object (runner, "analysed", G_CALLBACK (queue_update), self, G_CONNECT_SWAPPED);
  g_signal_connect_object (fb_runner_get_document (runner), "changed", G_CALLBACK (queue_update),
                           self, G_CONNECT_SWAPPED);
  g_signal_connect (self, "map", G_CALLBACK (queue_update), NULL);
  queue_update (self);
  return GTK_WIDGET (self);
}

static void
update_button (GtkWidget *button, GParamSpec *pspec, FbProblems *self)
{
  g_autofree char *text = g_strdup_printf ("%u problem%s", self->count, self->count > 1 ? "s" : "");

  gtk_button_set_label (GTK_BUTTON (button), text);
  gtk_widget_set_visible (button, self->count > 0);
}

GtkWidget *
fb_problems_button_new (GtkWidget *problems)
{
  GtkWidget *button = g_object_new (GTK_TYPE_BUTTON, "visible", FALSE, "has-frame", FALSE,
                                    "focus-on-click", FALSE, "valign", GTK_ALIGN_CENTER, NULL);

  gtk_actionable_set_detailed_action_name (GTK_ACTIONABLE (button), "panels.page::problems");
  g_signal_connect_object (problems, "notify::title", G_CALLBACK (update_button), button,
                           G_CONNECT_SWAPPED);
  return button;
}

static void
fb_problems_get_property (GObject *object, guint id, GValue *value, GParamSpec *pspec)
{
  guint count = FB_PROBLEMS (object)->count;

  g_value_take_string (value,
                       count ? g_strdup_printf ("Problems (%u)", count) : g_strdup ("Problems"));
}

static void
fb_problems_dispose (GObject *object)
{
  FbProblems *self = FB_PROBLEMS (object);

  g_clear_handle_id (&self->idle, g_source_remove);
  g_clear_object (&self->runner);
  g_clear_pointer (&self->shown, g_free);
  G_OBJECT_CLASS (fb_problems_parent_class)->dispose (object);
}

static void
fb_problems_class_init (FbProblemsClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = fb_problems_dispose;
  G_OBJECT_CLASS (klass)->get_property = fb_problems_get_property;
  g_object_class_install_property (
    G_OBJECT_CLASS (klass), 1, g_param_spec_string ("title", NULL, NULL, NULL, G_PARAM_READABLE));
}

static void
fb_problems_init (FbProblems *self)
{
  GtkWidget *empty = gtk_label_new ("No problems");

  self->list = g_object_new (GTK_TYPE_LIST_BOX, "selection-mode", GTK_SELECTION_NONE,
                             "show-separators", TRUE, NULL);
  gtk_widget_add_css_class (empty, "dim-label");
  gtk_list_box_set_placeholder (self->list, empty);
  gtk_widget_add_css_class (GTK_WIDGET (self->list), "problems");
  fb_widget_set_label (GTK_WIDGET (self->list), "List of problems");
  g_signal_connect_swapped (self->list, "row-activated", G_CALLBACK (on_row_activated), self);
  gtk_box_append (GTK_BOX (self), g_object_new (GTK_TYPE_SCROLLED_WINDOW, "child", self->list,
                                                "hexpand", TRUE, NULL));
}

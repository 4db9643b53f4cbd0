/* The graph's named dimensions: a name, a slider and a value for each. */
#include "draw/notation.h"
#include "inspector/sheets.h"
#include "widgets.h"

#include <math.h>

/* The slider stops at 1, 2, 3, 4, 6, 8, 12 and so on, the sizes that kernels are tuned for. */
#define LAST_STOP 27
#define NAME_PADDING 10
#define MIN_NAME_WIDTH 24
#define MAX_NAME_WIDTH 126

static double
stop_value (int stop)
{
  return stop == 0 ? 1 : ldexp (stop % 2 ? 2 : 3, (stop - 1) / 2);
}

static JsonObject *
written_dims (const FbSubject *subject)
{
  return fb_json_get_object (fb_graph_get_header (fb_subject_graph (subject)), "dims");
}

/* A row goes by its place, so that it lasts through a renaming. NULL if it is gone. */
static const char *
name_of (const FbSubject *subject)
{
  guint index = 0;

  FB_JSON_EACH_MEMBER (name, value, written_dims (subject))
    if (index++ == subject->box)
      return name;
  return NULL;
}

static char *
get_name (const FbSubject *subject)
{
  const char *name = name_of (subject);

  return g_strdup (name ? name : "");
}

static gboolean
set_name (const FbSubject *subject, const char *text, GError **error)
{
  g_autofree char *old = get_name (subject), *name = g_strstrip (g_strdup (text));

  return g_str_equal (old, name)
         || fb_graph_rename_dim (fb_subject_graph (subject), old, name, error);
}

static char *
get_value (const FbSubject *subject)
{
  g_autofree char *name = get_name (subject);

  return fb_notation_format (FB_ATTR_WHOLE, fb_json_get (written_dims (subject), name));
}

static gboolean
set_value (const FbSubject *subject, const char *text, GError **error)
{
  FbGraph *graph = fb_subject_graph (subject);
  g_autofree char *name = get_name (subject);
  g_autoptr (JsonNode) value = fb_notation_parse (FB_ATTR_WHOLE, text);
  FbFraction number;

  if (!value)
    value = fb_json_string ("");
  return fb_expr_read_fraction (value, fb_graph_get_dims (graph), &number, error)
         && fb_graph_set_dim (graph, name, g_steal_pointer (&value), error);
}

static FbSubject
subject_of (GtkWidget *widget)
{
  FbSubject subject = *fb_section_get_subject (widget);

  subject.box =
    GPOINTER_TO_UINT (g_object_get_data (G_OBJECT (gtk_widget_get_parent (widget)), "index"));
  return subject;
}

static void
follow_value (GtkWidget *slider)
{
  FbSubject subject;
  FbFraction value;
  int stop = 0;

  if (!gtk_widget_get_parent (gtk_widget_get_parent (slider)))
    return;
  subject = subject_of (slider);
  if (!name_of (&subject)
      || !fb_dims_get (fb_graph_get_dims (fb_subject_graph (&subject)), name_of (&subject), &value))
    return;
  while (stop < LAST_STOP && stop_value (stop + 1) * value.den <= value.num)
    stop++;
  gtk_range_set_value (GTK_RANGE (slider), stop);
}

static gboolean
on_slide (GtkWidget *slider, GtkScrollType how, double position)
{
  FbSubject subject = subject_of (slider);
  FbGraph *graph = fb_subject_graph (&subject);
  g_autofree char *name = get_name (&subject), *label = g_strconcat ("Change ", name, NULL);

  fb_graph_begin (graph, label, label);
  fb_graph_set_dim (graph, name,
                    fb_json_number (stop_value (CLAMP (lround (position), 0, LAST_STOP))), NULL);
  fb_graph_end (graph);
  return TRUE;
}

/* Each press starts an undo step of its own. */
static void
on_slider_pressed (GtkWidget *slider)
{
  fb_graph_seal (fb_subject_graph (fb_section_get_subject (slider)));
}

static GtkWidget *
slider_new (const FbSubject *subject, const char *label)
{
  GtkWidget *slider = gtk_scale_new_with_range (GTK_ORIENTATION_HORIZONTAL, 0, LAST_STOP, 1);
  GtkGesture *click = gtk_gesture_click_new ();

  gtk_range_set_increments (GTK_RANGE (slider), 1, 2);
  gtk_widget_set_hexpand (slider, TRUE);
  fb_widget_set_label (slider, label);
  g_signal_connect (slider, "change-value", G_CALLBACK (on_slide), NULL);
  g_signal_connect_object (subject->document, "changed", G_CALLBACK (follow_value), slider,
                           G_CONNECT_SWAPPED);
  gtk_event_controller_set_propagation_phase (GTK_EVENT_CONTROLLER (click), GTK_PHASE_CAPTURE);
  g_signal_connect_swapped (click, "pressed", G_CALLBACK (on_slider_pressed), slider);
  gtk_widget_add_controller (slider, GTK_EVENT_CONTROLLER (click));
  return slider;
}

static void
on_remove (GtkWidget *button)
{
  FbSubject subject = subject_of (button);
  g_autofree char *name = get_name (&subject);

  fb_graph_set_dim (fb_subject_graph (&subject), name, NULL, NULL);
}

static void
fit_name (GtkWidget *entry)
{
  const char *name = gtk_editable_get_text (GTK_EDITABLE (entry));
  g_autoptr (PangoLayout) layout = gtk_widget_create_pango_layout (entry, name);
  int width;

  pango_layout_get_pixel_size (layout, &width, NULL);
  gtk_widget_set_tooltip_text (entry, width > MAX_NAME_WIDTH ? name : NULL);
  gtk_widget_set_size_request (entry, CLAMP (width, MIN_NAME_WIDTH, MAX_NAME_WIDTH) + NAME_PADDING,
                               -1);
}

/* The dimensions that the instance gives to the block that is shown; NULL for the root's. */
static JsonObject *
given_dims (const FbSubject *subject)
{
  GArray *trail = fb_document_get_trail (subject->document);
  const FbNode *instance =
    trail->len ? g_array_index (trail, FbCrumb, trail->len - 1).instance : NULL;

  return instance && instance->block == subject->graph
           ? fb_json_as_object (fb_node_get_attr (instance, "dims"))
           : NULL;
}

/* Those that replace a default: "D = 256, F = 2*D", or NULL. */
static char *
format_given (const FbSubject *subject)
{
  g_autoptr (GString) text = g_string_new (NULL);

  FB_JSON_EACH_MEMBER (name, value, given_dims (subject)) {
    g_autofree char *written = fb_notation_format (FB_ATTR_WHOLE, value);

    if (fb_json_get (written_dims (subject), name))
      g_string_append_printf (text, "%s%s = %s", text->len ? ", " : "", name, written);
  }
  return text->len ? g_strdup (text->str) : NULL;
}

static void
append_row (FbSubject subject, GtkBox *box, GtkSizeGroup *names)
{
  static const FbAccess name_access = { get_name, set_name },
                        value_access = { get_value, set_value };
  g_autofree char *name = g_strdup_printf (
    "%sdimension %u", fb_block_get_name (fb_subject_graph (&subject)) ? "block " : "",
    subject.box + 1);
  g_autofree char *value = g_strconcat (name, " value", NULL);
  g_autofree char *slide = g_strconcat (name, " slider", NULL);
  GtkWidget *row = gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 0);
  GtkWidget *name_entry = fb_entry_field_new (name, subject, &name_access, NULL);
  GtkWidget *value_entry = fb_entry_field_new (value, subject, &value_access, NULL);
  GtkWidget *slider = slider_new (&subject, slide);
  GtkWidget *remove = fb_icon_button_new ("window-close-symbolic", "Remove the Dimension");

  g_object_set (name_entry, "hexpand", FALSE, "has-frame", FALSE, "width-chars", 1,
                "max-width-chars", 1, NULL);
  g_signal_connect (name_entry, "changed", G_CALLBACK (fit_name), NULL);
  g_signal_connect (name_entry, "map", G_CALLBACK (fit_name), NULL);
  gtk_size_group_add_widget (names, name_entry);
  g_object_set (value_entry, "hexpand", FALSE, "xalign", 1.0, "width-chars", 6, "max-width-chars",
                6, NULL);
  gtk_widget_set_sensitive (slider, !fb_json_get (given_dims (&subject), name_of (&subject)));
  g_signal_connect (remove, "clicked", G_CALLBACK (on_remove), NULL);
  g_object_set_data (G_OBJECT (row), "index", GUINT_TO_POINTER (subject.box));
  gtk_box_append (GTK_BOX (row), name_entry);
  gtk_box_append (GTK_BOX (row), slider);
  gtk_box_append (GTK_BOX (row), value_entry);
  gtk_box_append (GTK_BOX (row), remove);
  gtk_box_append (box, row);
  follow_value (slider);
}

static guint
count_dims (const FbSubject *subject)
{
  return written_dims (subject) ? json_object_get_size (written_dims (subject)) : 0;
}

static char *
describe (const FbSubject *subject)
{
  g_autofree char *given = format_given (subject);

  return g_strdup_printf ("%u %s", count_dims (subject), given ? given : "");
}

static void
build (const FbSubject *subject, GtkBox *box)
{
  g_autoptr (GtkSizeGroup) names = gtk_size_group_new (GTK_SIZE_GROUP_HORIZONTAL);
  guint count = count_dims (subject);
  g_autofree char *given = format_given (subject);
  g_autofree char *hint =
    given ? g_strconcat ("The block's defaults. This instance sets ", given, NULL) : NULL;

  if (count && fb_block_get_name (subject->graph))
    gtk_box_append (
      box, fb_paragraph_new (hint ? hint : "Of this block, unless an instance sets them", "hint"));
  for (guint i = 0; i < MIN (count, 100); i++)
    append_row ((FbSubject){ subject->document, .graph = subject->graph, .box = i }, box, names);
  if (count && fb_block_get_name (subject->graph))
    gtk_box_append (box, fb_label_new ("Of the whole graph", "hint"));
  if (!count && !fb_block_get_name (subject->graph))
    gtk_box_append (box,
                    fb_paragraph_new ("Name a size here, use it in shapes such as [M,\u00a04*K], "
                                      "and drag it to change them all.",
                                      "hint"));
}

static char *
describe_scopes (const FbSubject *subject)
{
  return g_strdup_printf ("%p %p", (void *)fb_document_get_graph (subject->document),
                          (void *)fb_document_get_shown (subject->document));
}

static void
build_scopes (const FbSubject *subject, GtkBox *box)
{
  FbDocument *document = subject->document;
  FbGraph *root = fb_document_get_graph (document), *shown = fb_document_get_shown (document);

  if (shown != root)
    gtk_box_append (box, fb_section_new ((FbSubject){ document, .graph = shown }, describe, build));
  gtk_box_append (box, fb_section_new ((FbSubject){ document, .graph = root }, describe, build));
}

GtkWidget *
fb_dimensions_new (FbDocument *document)
{
  return fb_section_new ((FbSubject){ document }, describe_scopes, build_scopes);
}

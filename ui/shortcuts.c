#include "shortcuts.h"

#include "widgets.h"

typedef enum {
  GROUP, /* a heading in the shortcuts window */
  GLOBAL,
  CANVAS,
  ARROWS,  /* on the canvas, with @keys the modifiers, and the direction as the parameter */
  GESTURE, /* only described, by @keys */
} Kind;

/* Alternatives in @keys are separated by spaces. */
static const struct {
  Kind kind;
  const char *title, *keys, *action;
} shortcuts[] = {
  { GROUP, "Building" },
  { CANVAS, "Add a node", "<Shift>a", "canvas.add" },
  { CANVAS, "Append a node to the selected one", "e", "canvas.append" },
  { CANVAS, "Insert a node after it", "i", "canvas.insert-after" },
  { CANVAS, "Insert a node before it", "<Shift>i", "canvas.insert-before" },
  { CANVAS, "Replace its op", "r", "canvas.replace" },
  { CANVAS, "Connect its next input", "c", "canvas.connect" },
  { CANVAS, "Edit its attributes", "Return", "panels.edit" },
  { CANVAS, "Rename it", "F2", "panels.rename" },
  { GLOBAL, "Apply the nearest fix", "<Control>period", "canvas.apply-fix" },
  { CANVAS, "Edit the dimensions", "d", "panels.dimensions" },
  { CANVAS, "Add a dimension", "<Alt>d", "panels.add-dimension" },
  { CANVAS, "Open the context menu", "Menu <Shift>F10", "canvas.menu" },

  { GROUP, "Editing" },
  { GLOBAL, "Undo", "<Control>z", "win.undo" },
  { GLOBAL, "Redo", "<Control><Shift>z <Control>y", "win.redo" },
  { CANVAS, "Cut", "<Control>x", "canvas.cut" },
  { CANVAS, "Copy", "<Control>c", "canvas.copy" },
  { CANVAS, "Paste", "<Control>v", "canvas.paste" },
  { CANVAS, "Duplicate", "<Control>d <Shift>d", "canvas.duplicate" },
  { CANVAS, "Delete", "Delete BackSpace", "canvas.delete" },
  { CANVAS, "Delete, and rejoin the wires", "<Control>Delete", "canvas.dissolve" },
  { CANVAS, "Bypass", "m", "canvas.bypass" },

  { GROUP, "Blocks" },
  { CANVAS, "Make a block of the selection", "<Control>g", "canvas.group" },
  { CANVAS, "Dissolve the block", "<Control><Shift>g", "canvas.ungroup" },
  { CANVAS, "Enter it", "Tab", "canvas.enter" },
  { CANVAS, "Leave it", "<Shift>Tab", "canvas.leave" },
  { CANVAS, "Unfold it in place, or fold it", "u", "canvas.unfold" },
  { CANVAS, "Make it unique", "<Shift>u", "canvas.make-unique" },
  { CANVAS, "Type the number of a pass", "p", "panels.choose-pass" },
  { CANVAS, "Show the next pass", "Page_Down", "canvas.next-pass" },
  { CANVAS, "Show the previous pass", "Page_Up", "canvas.previous-pass" },

  { GROUP, "Selecting and Arranging" },
  { ARROWS, "Select a neighbour, with any arrow", "", "canvas.step" },
  { ARROWS, "Select it too, with any arrow", "<Shift>", "canvas.extend" },
  { CANVAS, "Select all", "<Control>a", "canvas.select-all" },
  { CANVAS, "Select none, or cancel a drag", "Escape", "canvas.escape" },
  { ARROWS, "Move the selection, with any arrow", "<Control>", "canvas.nudge" },
  { CANVAS, "Tidy the selection, or all", "l", "canvas.tidy" },
  { CANVAS, "Inline its weights, or pull them out", "w", "canvas.inline" },
  { CANVAS, "Quantise", "q", "win.quantize" },
  { CANVAS, "Add a frame", "<Control>j", "canvas.frame" },
  { CANVAS, "Add a note", "n", "canvas.note" },
  { CANVAS, "Snap to the grid", "g", "canvas.snap" },

  { GROUP, "Looking" },
  { GLOBAL, "Find a node", "<Control>f", "canvas.find" },
  { CANVAS, "Fit the graph", "Home", "canvas.fit" },
  { CANVAS, "Fit the selection", "f", "canvas.fit-selection" },
  { GLOBAL, "Zoom in", "<Control>plus <Control>equal", "canvas.zoom-in" },
  { GLOBAL, "Zoom out", "<Control>minus", "canvas.zoom-out" },
  { GLOBAL, "Zoom to 100%", "<Control>0", "canvas.zoom-reset" },
  { ARROWS, "Pan, with any arrow", "<Alt>", "canvas.pan" },
  { CANVAS, "Show shapes as numbers", "s", "canvas.numbers" },
  { GLOBAL, "Show the minimap", "<Control>m", "canvas.minimap" },
  { GLOBAL, "Go back to the canvas", "F6", "panels.focus-canvas" },

  { GROUP, "Running and Panels" },
  { GLOBAL, "Run now", "<Control>Return", "run.start" },
  { GLOBAL, "Run after each edit", "<Control>l", "run.live" },
  { CANVAS, "View the selected node's tensor", "v", "canvas.probe" },
  { CANVAS, "View its gradient", "<Shift>v", "canvas.probe-gradient" },
  { GLOBAL, "Run the backward pass too", "<Control>b", "run.backward" },
  { GLOBAL, "Tensor", "<Alt>1", "panels.page::tensor" },
  { GLOBAL, "Timings", "<Alt>2", "panels.page::timings" },
  { GLOBAL, "Sweep", "<Alt>3", "panels.page::sweep" },
  { GLOBAL, "Problems", "<Alt>4", "panels.page::problems" },
  { GLOBAL, "Show the ops", "F9", "panels.palette" },
  { GLOBAL, "Show the results", "<Control>F9", "panels.results" },
  { GLOBAL, "Enlarge the results", "<Control><Shift>F9", "panels.enlarge" },
  { GLOBAL, "Show the inspector", "<Shift>F9", "panels.inspector" },

  { GROUP, "Files" },
  { GLOBAL, "New graph", "<Control>n", "win.new" },
  { GLOBAL, "Examples", "<Control><Shift>n", "win.examples" },
  { GLOBAL, "Open", "<Control>o", "win.open" },
  { GLOBAL, "Import", "<Control>i", "win.import" },
  { GLOBAL, "Load weights", "<Control><Shift>o", "win.load-weights" },
  { GLOBAL, "Save", "<Control>s", "win.save" },
  { GLOBAL, "Save as", "<Control><Shift>s", "win.save-as" },
  { GLOBAL, "Save the outputs", "<Control><Alt>s", "run.save-outputs" },
  { GLOBAL, "Keyboard shortcuts", "<Control>question", "win.shortcuts" },
  { GLOBAL, "Close the window", "<Control>w", "window.close" },
  { GLOBAL, "Quit", "<Control>q", "app.quit" },

  { GROUP, "With the Pointer" },
  { GESTURE, "Pan", "Drag with the middle button or Space, or swipe" },
  { GESTURE, "Zoom", "Turn the wheel, or pinch" },
  { GESTURE, "Add a node", "Double-click, or drop a wire on nothing" },
  { GESTURE, "Enter a block", "Double-click it" },
  { GESTURE, "Insert a node", "Drop it on a wire" },
  { GESTURE, "Remove a wire", "Drag it off its input" },
  { GESTURE, "View a tensor", "Click its wire or port" },
};

void
fb_shortcuts_add_to_application (GtkApplication *application)
{
  for (guint i = 0; i < G_N_ELEMENTS (shortcuts); i++)
    if (shortcuts[i].kind == GLOBAL) {
      g_auto (GStrv) keys = g_strsplit (shortcuts[i].keys, " ", -1);

      gtk_application_set_accels_for_action (application, shortcuts[i].action, (const char **)keys);
    }
}

/* On Wayland GTK ignores the modifiers of a function key, so it cannot tell F9 from Ctrl+F9. */
static gboolean
on_key (GtkWidget *window, guint key, guint code, GdkModifierType held)
{
  for (guint i = 0; key >= GDK_KEY_F1 && key <= GDK_KEY_F12 && i < G_N_ELEMENTS (shortcuts); i++) {
    GdkModifierType modifiers;
    guint wanted;

    if (shortcuts[i].kind == GLOBAL
        && gtk_accelerator_parse (shortcuts[i].keys, &wanted, &modifiers) && wanted == key
        && modifiers == (held & gtk_accelerator_get_default_mod_mask ()))
      return gtk_widget_activate_action (window, shortcuts[i].action, NULL);
  }
  return FALSE;
}

void
fb_shortcuts_add_to_window (GtkWidget *window)
{
  GtkEventController *keys = gtk_event_controller_key_new ();

  gtk_event_controller_set_propagation_phase (keys, GTK_PHASE_CAPTURE);
  g_signal_connect_swapped (keys, "key-pressed", G_CALLBACK (on_key), window);
  gtk_widget_add_controller (window, keys);
}

static void
bind_keys (GtkShortcutController *controller, const char *keys, const char *action,
           GVariant *target)
{
  g_autofree char *alternatives = g_strdelimit (g_strdup (keys), " ", '|');
  GtkShortcut *shortcut = gtk_shortcut_new (gtk_shortcut_trigger_parse_string (alternatives),
                                            gtk_named_action_new (action));

  gtk_shortcut_set_arguments (shortcut, target);
  gtk_shortcut_controller_add_shortcut (controller, shortcut);
}

void
fb_shortcuts_add_to_canvas (GtkWidget *canvas)
{
  static const struct {
    const char *key;
    int dx, dy;
  } arrows[] = { { "Left", -1, 0 }, { "Right", 1, 0 }, { "Up", 0, -1 }, { "Down", 0, 1 } };
  GtkShortcutController *controller = GTK_SHORTCUT_CONTROLLER (gtk_shortcut_controller_new ());

  for (guint i = 0; i < G_N_ELEMENTS (shortcuts); i++) {
    if (shortcuts[i].kind == CANVAS)
      bind_keys (controller, shortcuts[i].keys, shortcuts[i].action, NULL);
    for (guint k = 0; shortcuts[i].kind == ARROWS && k < G_N_ELEMENTS (arrows); k++) {
      g_autofree char *keys = g_strconcat (shortcuts[i].keys, arrows[k].key, NULL);

      bind_keys (controller, keys, shortcuts[i].action,
                 g_variant_new ("(ii)", arrows[k].dx, arrows[k].dy));
    }
  }
  gtk_widget_add_controller (canvas, GTK_EVENT_CONTROLLER (controller));
}

/* The first alternative alone, which keeps menus and the shortcuts window narrow. */
static char *
describe_keys (guint index)
{
  const char *keys = shortcuts[index].keys;

  if (shortcuts[index].kind == ARROWS)
    return g_strconcat (keys, "Right", NULL);
  return g_strndup (keys, strcspn (keys, shortcuts[index].kind == GESTURE ? "" : " "));
}

/* GTK 4.8 builds this window from markup alone. */
GtkWindow *
fb_shortcuts_window_new (void)
{
  g_autoptr (GString) ui = g_string_new (
    "<interface><object class='GtkShortcutsWindow' id='window'><property name='modal'>1</property>"
    "<child><object class='GtkShortcutsSection' id='section'>"
    "<property name='max-height'>1000</property>");
  g_autoptr (GtkBuilder) builder = NULL;

  for (guint i = 0; i < G_N_ELEMENTS (shortcuts); i++) {
    Kind kind = shortcuts[i].kind;
    g_autofree char *keys = kind == GROUP ? g_strdup ("") : describe_keys (i);
    g_autofree char *entry = g_markup_printf_escaped (
      "<child><object class='%s'><property name='title'>%s</property>",
      kind == GROUP ? "GtkShortcutsGroup" : "GtkShortcutsShortcut", shortcuts[i].title);
    g_autofree char *detail =
      g_markup_printf_escaped ("<property name='%s'>%s</property></object></child>",
                               kind == GESTURE ? "subtitle" : "accelerator", keys);

    g_string_append_printf (ui, "%s%s%s", kind == GROUP && i ? "</object></child>" : "", entry,
                            kind == GROUP ? "" : detail);
  }
  g_string_append (ui, "</object></child></object></child></object></interface>");
  builder = gtk_builder_new_from_string (ui->str, -1);
  /* GTK 4.8 shuffles the groups if it breaks them into pages more than once. */
  g_object_set (gtk_builder_get_object (builder, "section"), "max-height", 13, NULL);
  return GTK_WINDOW (gtk_builder_get_object (builder, "window"));
}

static void
show_keys (GMenuModel *menu)
{
  for (int index = 0; index < g_menu_model_get_n_items (menu); index++) {
    g_autoptr (GMenuItem) item = g_menu_item_new_from_model (menu, index);
    g_autoptr (GMenuModel) section = g_menu_item_get_link (item, G_MENU_LINK_SECTION);
    g_autoptr (GMenuModel) submenu = g_menu_item_get_link (item, G_MENU_LINK_SUBMENU);
    g_autofree char *action = NULL;

    if (section || submenu)
      show_keys (section ? section : submenu);
    g_menu_item_get_attribute (item, G_MENU_ATTRIBUTE_ACTION, "s", &action);
    for (guint i = 0; i < G_N_ELEMENTS (shortcuts); i++)
      if (shortcuts[i].kind == CANVAS && g_strcmp0 (action, shortcuts[i].action) == 0) {
        g_autofree char *first = describe_keys (i);

        g_menu_item_set_attribute (item, "accel", "s", first);
        g_menu_remove (G_MENU (menu), index);
        g_menu_insert_item (G_MENU (menu), index, item);
      }
  }
}

GMenuModel *
fb_menu_new (const char *id)
{
  g_autoptr (GtkBuilder) builder = gtk_builder_new_from_resource (FB_RESOURCE ("menus.ui"));
  GMenuModel *menu = G_MENU_MODEL (gtk_builder_get_object (builder, id));

  show_keys (menu);
  return g_object_ref (menu);
}

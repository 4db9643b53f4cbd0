/* Hovering, tooltips, clicks and the context menu. */
#include "canvas/canvas-private.h"
#include "shortcuts.h"

JsonObject *
fb_canvas_hot_fix (FbCanvas *self)
{
  GArray *callouts = self->painter.callouts;

  for (guint i = callouts->len; self->has_pointer && i-- > 0;) {
    const FbCallout *callout = &g_array_index (callouts, FbCallout, i);

    for (guint k = 0; k < callout->n_fixes; k++)
      if (fb_rect_contains (callout->buttons[k], fb_canvas_pointer (self)))
        return fb_callout_get_fix (callout, k);
  }
  return NULL;
}

FbOutline *
fb_canvas_hot_outline (FbCanvas *self, gboolean *on_cut)
{
  FbPoint at = fb_canvas_pointer (self);

  FB_EACH (FbOutline, outline, self->painter.outlines) {
    *on_cut = outline->cut_rect.width > 0 && fb_rect_contains (outline->cut_rect, at);
    if (*on_cut
        || (outline->caption_rect.width > 0 && fb_rect_contains (outline->caption_rect, at)))
      return outline;
  }
  return NULL;
}

static void
on_motion (FbCanvas *self, double x, double y)
{
  gboolean on_cut;
  const char *cursor = NULL;
  JsonObject *old_fix = fb_canvas_hot_fix (self);
  FbHit old = self->hover;

  if (self->drag.kind != FB_DRAG_NONE)
    return;
  self->pixel = (FbPoint){ x, y };
  self->has_pointer = TRUE;
  self->hover = fb_scene_hit (self->painter.scene, fb_canvas_pointer (self), self->view.zoom);
  if (self->space_held)
    cursor = "grab";
  else if (fb_canvas_hot_fix (self) || fb_canvas_hot_outline (self, &on_cut)
           || self->hover.kind == FB_HIT_FOLD)
    cursor = "pointer";
  else if (self->hover.kind == FB_HIT_INPUT || self->hover.kind == FB_HIT_OUTPUT)
    cursor = "crosshair";
  else if (self->hover.kind == FB_HIT_BOX_CORNER)
    cursor = "se-resize";
  gtk_widget_set_cursor_from_name (GTK_WIDGET (self), cursor);
  if (old.kind != self->hover.kind || old.figure != self->hover.figure
      || old.slot != self->hover.slot || old_fix != fb_canvas_hot_fix (self))
    gtk_widget_queue_draw (GTK_WIDGET (self));
}

static void
on_leave (FbCanvas *self)
{
  self->has_pointer = FALSE;
  self->hover = (FbHit){ FB_HIT_NOTHING };
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

static char *
describe_port (const FbPort *ports, int slot, const FbType *type)
{
  const FbPort *port = &ports[ports[0].variadic ? 0 : slot];
  g_autofree char *name = fb_port_name (ports, slot);
  g_autofree char *text =
    type ? fb_type_format (type) : g_strdup (port->optional ? "optional" : "");

  return g_strconcat (name, *text ? ": " : "", text, port->help ? "\n" : NULL, port->help, NULL);
}

static char *
describe_chip (const FbNode *node)
{
  g_autofree char *type =
    fb_node_get_type (node, 0) ? fb_type_format (fb_node_get_type (node, 0)) : NULL;

  return g_strdup_printf ("%s: %s\nDrag it to pull it out", node->id, type ? type : node->op_name);
}

static char *
describe_hover (FbCanvas *self)
{
  gboolean on_cut;
  const FbOutline *outline = fb_canvas_hot_outline (self, &on_cut);
  GPtrArray *groups = fb_runner_get_groups (self->runner);
  FbHit hit = self->hover;
  const FbNode *node = hit.figure ? hit.figure->node : NULL;
  const FbWire *wire;

  if (outline && outline->tag < (int)groups->len) {
    const FbRunGroup *group = groups->pdata[outline->tag];

    /* The caption on the canvas may have lost its end. */
    return on_cut ? g_strdup (group->cut) : g_strjoin ("\n", outline->caption, group->why, NULL);
  }
  if (!node)
    return NULL;
  switch (hit.kind) {
  case FB_HIT_OUTPUT:
    return describe_port (node->op->outputs, hit.slot, fb_node_get_type (node, hit.slot));
  case FB_HIT_INPUT:
  case FB_HIT_WIRE:
    wire = fb_node_get_wire (node, hit.slot);
    return describe_port (node->op->inputs, hit.slot, wire ? fb_wire_get_type (wire) : NULL);
  case FB_HIT_FOLD:
    return g_strdup ("Show the optional inputs");
  default:
    if (node->diagnostics->len)
      return fb_diagnostic_format (node->diagnostics->pdata[0]);
    if (hit.figure->inlined)
      return describe_chip (node);
    if (hit.figure->unused && !node->note)
      return g_strdup ("No output depends on this node, so it does not run");
    if (node->note || fb_detail_for_zoom (self->view.zoom) == FB_DETAIL_FULL)
      return g_strdup (node->note);
    return g_strdup (fb_figure_title (node));
  }
}

static gboolean
on_query_tooltip (FbCanvas *self, int x, int y, gboolean by_keyboard, GtkTooltip *tooltip)
{
  g_autofree char *text = by_keyboard || self->drag.kind ? NULL : describe_hover (self);

  gtk_tooltip_set_text (tooltip, text);
  gtk_tooltip_set_tip_area (tooltip, &(GdkRectangle){ x - 8, y - 8, 16, 16 });
  return text && *text;
}

void
fb_canvas_probe (FbCanvas *self, const FbNode *node, int slot)
{
  g_autofree char *path = node && slot >= 0 ? fb_document_path_of (self->document, node) : NULL;

  if (path)
    fb_runner_probe (self->runner, path, node->op ? node->op->outputs[slot].name : NULL);
}

static void
click_node (FbCanvas *self, FbNode *node, gboolean toggle)
{
  g_autoptr (GPtrArray) nodes =
    toggle ? g_ptr_array_copy (fb_document_get_selection (self->document), NULL, NULL)
           : g_ptr_array_new ();

  if (!g_ptr_array_remove (nodes, node))
    g_ptr_array_add (nodes, node);
  fb_document_select_nodes (self->document, (FbNode **)nodes->pdata, nodes->len);
}

void
fb_canvas_click (FbCanvas *self, FbHit hit, GdkModifierType modifiers)
{
  gboolean toggle = (modifiers & (GDK_SHIFT_MASK | GDK_CONTROL_MASK)) != 0, on_cut;
  JsonObject *fix = fb_canvas_hot_fix (self);
  const FbOutline *outline = fb_canvas_hot_outline (self, &on_cut);
  const FbWire *wire;

  if (fix) {
    fb_document_apply_fix (self->document, fb_canvas_graph (self), fix);
    return;
  }
  if (outline && (hit.kind != FB_HIT_NODE || !on_cut)) {
    fb_runner_select_group (self->runner, outline->tag);
    return;
  }
  switch (hit.kind) {
  case FB_HIT_NODE:
    click_node (self, hit.figure->node, toggle);
    break;
  case FB_HIT_OUTPUT:
    fb_canvas_probe (self, hit.figure->node, hit.slot);
    break;
  case FB_HIT_INPUT:
  case FB_HIT_WIRE:
    if ((wire = fb_node_get_wire (hit.figure->node, hit.slot)))
      fb_canvas_probe (self, wire->from, wire->from_slot);
    break;
  case FB_HIT_FOLD:
    fb_scene_set_unfolded (self->painter.scene, hit.figure, TRUE);
    gtk_widget_queue_draw (GTK_WIDGET (self));
    break;
  case FB_HIT_BOX:
  case FB_HIT_BOX_CORNER:
    fb_document_select_box (self->document, hit.box_kind, hit.box);
    break;
  case FB_HIT_NOTHING:
    if (!toggle)
      fb_document_select_nodes (self->document, NULL, 0);
    break;
  }
}

static void
show_menu (FbCanvas *self, FbPoint pixel)
{
  if (!self->menu) {
    g_autoptr (GMenuModel) model = fb_menu_new ("context_menu");

    self->menu = gtk_popover_menu_new_from_model (model);
    g_object_set (self->menu, "has-arrow", FALSE, "halign", GTK_ALIGN_START, NULL);
    gtk_widget_set_parent (self->menu, GTK_WIDGET (self));
  }
  self->place = fb_view_to_graph (&self->view, pixel);
  gtk_popover_set_pointing_to (GTK_POPOVER (self->menu), &(GdkRectangle){ pixel.x, pixel.y, 1, 1 });
  gtk_popover_popup (GTK_POPOVER (self->menu));
}

static void
on_menu_key (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbCanvas *self = data;

  show_menu (self, fb_view_to_pixel (&self->view, fb_canvas_spot (self)));
}

static void
on_released (FbCanvas *self, int n_press, double x, double y, GtkGestureSingle *gesture)
{
  FbPoint at = fb_view_to_graph (&self->view, (FbPoint){ x, y });
  FbHit hit = fb_scene_hit (self->painter.scene, at, self->view.zoom);
  guint button = gtk_gesture_single_get_current_button (gesture);
  gboolean on_cut;

  if (button == GDK_BUTTON_SECONDARY) {
    if (hit.kind == FB_HIT_BOX || (hit.kind == FB_HIT_NODE && !hit.figure->selected))
      fb_canvas_click (self, hit, 0);
    show_menu (self, (FbPoint){ x, y });
  } else if (button == GDK_BUTTON_PRIMARY && n_press == 2
             && !fb_canvas_hot_outline (self, &on_cut)) {
    if (hit.kind == FB_HIT_NOTHING)
      fb_canvas_pick_op (self, at, (FbEnd){ NULL }, FALSE);
    else if (hit.kind == FB_HIT_NODE && hit.figure->node->block)
      fb_document_enter (self->document, hit.figure->node);
    else if (hit.kind == FB_HIT_NODE || hit.kind == FB_HIT_BOX)
      gtk_widget_activate_action (GTK_WIDGET (self), "panels.rename", NULL);
  }
}

void
fb_canvas_init_pointer (FbCanvas *self)
{
  static const GActionEntry entries[] = { { "menu", on_menu_key } };
  GtkEventController *motion = gtk_event_controller_motion_new ();
  GtkGesture *click = gtk_gesture_click_new ();

  g_signal_connect_swapped (motion, "enter", G_CALLBACK (on_motion), self);
  g_signal_connect_swapped (motion, "motion", G_CALLBACK (on_motion), self);
  g_signal_connect_swapped (motion, "leave", G_CALLBACK (on_leave), self);
  gtk_widget_add_controller (GTK_WIDGET (self), motion);
  gtk_gesture_single_set_button (GTK_GESTURE_SINGLE (click), 0);
  g_signal_connect_swapped (click, "released", G_CALLBACK (on_released), self);
  gtk_widget_add_controller (GTK_WIDGET (self), GTK_EVENT_CONTROLLER (click));
  gtk_widget_set_has_tooltip (GTK_WIDGET (self), TRUE);
  g_signal_connect (self, "query-tooltip", G_CALLBACK (on_query_tooltip), NULL);
  g_action_map_add_action_entries (G_ACTION_MAP (self->actions), entries, 1, self);
}

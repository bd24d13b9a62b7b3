// Making elements. Text always goes in as text, never as markup.

export const byId = (id) => document.getElementById(id);
export const percent = (share) => `${100 * share}%`;
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function tinted(node, speaker) {
  node.style.setProperty("--colour", speaker.colour);
  return node;
}

export function icon(outline) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 16 16");
  path.setAttribute("d", outline);
  svg.append(path);
  return svg;
}

/** Clears a canvas, and gives its context and size in CSS pixels. */
export function blank(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  return { pen, width, height };
}

/** Calls `move` with the place across `node`, from 0 to 1, when it is pressed and as long as the pointer is held. */
export function onDrag(node, move, release = () => {}) {
  const place = (event) => {
    const { left, width } = node.getBoundingClientRect();
    return clamp((event.clientX - left) / width, 0, 1);
  };
  node.onpointerdown = (down) => {
    if (down.button !== 0) return;
    node.setPointerCapture(down.pointerId);
    const drag = { from: place(down), to: place(down), moved: false, shift: down.shiftKey };
    node.onpointermove = (event) => {
      drag.to = place(event);
      drag.moved ||= Math.abs(event.clientX - down.clientX) > 3;
      move(drag);
    };
    node.onpointerup = () => release(drag);
    node.onlostpointercapture = () => Object.assign(node, { onpointermove: null, onpointerup: null });
    move(drag);
  };
}

// Shapes and text on a canvas, in the style sheet's colours and type.

/**
 * @typedef {{x: number, y: number}} Point
 * @typedef {{x: number, y: number, w: number, h: number}} Box
 */

export class Pen {
  #context;
  #style;
  /** @type {Record<string, string>} */
  #colours = {};

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {HTMLElement} frame The canvas fills it with whole pixels, which keeps text sharp.
   */
  constructor(canvas, frame) {
    this.width = frame.clientWidth;
    this.height = frame.clientHeight;
    canvas.style.width = `${this.width}px`;
    canvas.style.height = `${this.height}px`;
    canvas.width = Math.round(this.width * devicePixelRatio);
    canvas.height = Math.round(this.height * devicePixelRatio);
    this.#context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.#context.scale(devicePixelRatio, devicePixelRatio);
    this.#context.textBaseline = "middle";
    this.#style = getComputedStyle(document.body);
    this.rem = parseFloat(this.#style.fontSize);
    this.family = this.#style.fontFamily;
    this.isNarrow = this.width < 45 * this.rem;
  }

  clear() {
    this.#context.clearRect(0, 0, this.width, this.height);
  }

  /** @param {string} colour The name of a custom property, without its dashes. */
  #begin(colour, opacity = 1) {
    const context = this.#context;
    context.fillStyle = context.strokeStyle = this.#colours[colour] ??= this.#style.getPropertyValue(`--${colour}`);
    context.globalAlpha = opacity;
    context.beginPath();
    return context;
  }

  /**
   * @param {Box} box
   * @param {string} colour
   */
  box({ x, y, w, h }, colour, opacity = 1) {
    const context = this.#begin(colour, opacity);
    context.roundRect(x, y, w, h, h / 4);
    context.fill();
  }

  /**
   * A disc, or a share of one.
   * @param {Point} centre
   * @param {number} radius
   * @param {string} colour
   */
  disc({ x, y }, radius, colour, share = 1) {
    const context = this.#begin(colour);
    context.moveTo(x, y);
    context.arc(x, y, radius, -Math.PI / 2, (2 * share - 0.5) * Math.PI);
    context.fill();
  }

  /**
   * @param {Point[]} points
   * @param {string} colour
   * @param {number} width
   * @param {number} opacity
   */
  line(points, colour, width, opacity) {
    const context = this.#begin(colour, opacity);
    context.lineWidth = width;
    points.forEach(({ x, y }) => context.lineTo(x, y));
    context.stroke();
  }

  /** @param {string} text */
  widthOf(text) {
    this.#setFont(false);
    return this.#context.measureText(text).width;
  }

  /** @param {boolean} bold */
  #setFont(bold) {
    this.#context.font = `${bold ? 700 : 400} ${0.85 * this.rem}px ${this.family}`;
  }

  /**
   * @param {string} text
   * @param {Point} at
   * @param {{colour?: string, align?: CanvasTextAlign, bold?: boolean, room?: number}} look
   */
  text(text, { x, y }, { colour = "muted", align = "left", bold = false, room } = {}) {
    const context = this.#begin(colour);
    this.#setFont(bold);
    context.textAlign = align;
    context.fillText(text, x, y + 0.04 * this.rem, room);
  }
}

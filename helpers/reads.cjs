// Preloaded into a Node process whose only job is to show the shape that it expects of a guessed
// reply. A parsed reply notes what is read from it, and plays along where it lacks a member.

const { appendFileSync } = require("node:fs");

/** @typedef {{route: number, path: string[]}} Place */

/** @type {{file: string, mark: string, unwanted: string}} */
const { file, mark, unwanted } = JSON.parse(process.env.MCP_SMOKE_READS ?? "{}");
const DEEPEST = 10;
const UNWANTED = new RegExp(unwanted, "i");
const PROBES = /^(then|toJSON|nodeType)$|^[$]|^__/;
const PLURAL = /[^sui]s$/;
const NUMBER_METHODS = /^to(Fixed|Precision|Exponential)$/;
const TEXT_METHODS =
  /^(to(Locale)?(Lower|Upper)Case|trim.*|split|replace(All)?|(starts|ends)With|substr(ing)?|pad(End|Start)|char(Code)?At|match(All)?|localeCompare|normalize)$/;
const LIST_AND_TEXT_METHODS = /^(slice|includes|indexOf|concat)$/;
const METHODS_OR_MEMBERS = /^(values|keys|entries|filter|sort|match)$/;

/** Where each marked text was last read. @type {Map<string, Place>} */
const texts = new Map();

/** @type {(place: Place, usage: string) => void} */
const note = ({ route, path }, usage) =>
  appendFileSync(file, `${JSON.stringify([route, path, usage])}\n`);

/** @type {(place: Place, key: string) => Place} */
const below = ({ route, path }, key) => ({ route, path: [...path, /^\d+$/.test(key) ? "0" : key] });

/** @type {(place: Place) => any} */
function unknown(place) {
  if (place.path.length > DEEPEST) return undefined;
  note(place, "read");
  return watched(PLURAL.test(place.path.at(-1) ?? "") ? [] : {}, place, true);
}

/** @type {(value: any, place: Place) => any} */
function known(value, place) {
  if (typeof value !== "object" || value === null) return value;
  for (const key of Object.keys(value)) value[key] = known(value[key], below(place, key));
  return watched(value, place, false);
}

/** @type {(target: any, place: Place, isUnknown: boolean) => any} */
function watched(target, place, isUnknown) {
  const isList = !isUnknown && Array.isArray(target);
  /** @type {(usage: string, stand: () => any, key: string | symbol) => Function} */
  const method =
    (usage, stand, key) =>
    (/** @type {any[]} */ ...args) => {
      note(place, usage);
      return stand()[key](...args);
    };
  const asList = () => {
    const item = below(place, "0");
    return [isUnknown ? unknown(item) : watched(target, item, false)];
  };

  /** @type {(key: string | symbol, self: any) => any} */
  function lacking(key, self) {
    if (key === Symbol.iterator) return method("list", asList, key);
    if (key === Symbol.toPrimitive && isUnknown) {
      return (/** @type {string} */ hint) => (hint === "number" ? 1 : mark);
    }
    if (key === "toJSON" && isUnknown) return () => mark;
    if (typeof key === "symbol" || PROBES.test(key)) return undefined;
    if (UNWANTED.test(key)) return note(below(place, key), "read");
    if (key === "length") return 1;
    if (/^\d+$/.test(key)) return isList ? undefined : asList()[0];
    if (isUnknown && LIST_AND_TEXT_METHODS.test(key)) return () => self;
    if (METHODS_OR_MEMBERS.test(key)) {
      const call = key === "match" ? () => null : method("list", asList, key);
      const member = unknown(below(place, key));
      return new Proxy(call, { get: (_, inner) => member?.[inner] });
    }
    if (NUMBER_METHODS.test(key)) return method("number", () => 1, key);
    if (TEXT_METHODS.test(key)) return method("text", () => mark, key);
    if (key in Object.prototype) return target[key];
    return key in Array.prototype ? method("list", asList, key) : unknown(below(place, key));
  }

  return new Proxy(target, {
    get(_, key, self) {
      const isThere = isUnknown ? Object.hasOwn(target, key) && key !== "length" : key in target;
      if (!isThere) return lacking(key, self);
      const value = target[key];
      if (typeof value === "function") {
        if (isList && !(key in Object.prototype)) note(place, "list");
      } else if (typeof key === "string" && !(isList && key === "length")) {
        note(below(place, key), "read");
        if (typeof value === "string" && value.includes(mark)) texts.set(value, below(place, key));
      }
      return value;
    },
    has: (_, key) => key in target || (!isList && typeof key === "string" && !UNWANTED.test(key)),
  });
}

// A marked text that is used as something else was the wrong guess for its member.
Object.setPrototypeOf(
  String.prototype,
  new Proxy(Object.prototype, {
    get(target, key, text) {
      const place = key in target ? undefined : texts.get(text);
      return place ? watched({}, place, true)[key] : Reflect.get(target, key, text);
    },
  }),
);

const parse = JSON.parse;

JSON.parse = (text, reviver) => {
  const value = parse(text, reviver);
  const tag = /^[[{]\t\t( *)\t/.exec(text);
  return tag ? known(value, { route: tag[1].length, path: [] }) : value;
};

// The plane's part in a frame. It runs in an isolated world, whose globals last as
// long as the document. A string that is thrown is a message for the model.
function (name, args) {
  const state = globalThis[Symbol.for('state')] ??= {refs: new WeakMap(), elements: new Map()};

  // A form's fields hide its properties of the same name, so these go by the prototypes.
  const getter = (type, property) => {
    const get = Object.getOwnPropertyDescriptor(type.prototype, property).get;
    return node => get.call(node);
  };
  const tag = getter(Element, 'localName'), shadow = getter(Element, 'shadowRoot');
  const childNodes = getter(Node, 'childNodes'), parent = getter(Node, 'parentNode');
  const attribute = (element, key) => Element.prototype.getAttribute.call(element, key);
  const visible = element => Element.prototype.checkVisibility.call(element, {visibilityProperty: true});

  const squeeze = text => (text ?? '').replace(/\s+/g, ' ').trim();
  const short = (text, limit) => text.length > limit ? text.slice(0, limit) + '…' : text;
  const quote = (text, limit = 200) => JSON.stringify(short(text, limit));

  // children are those that are shown: of the shadow tree, and what its slots hold.
  function children(node) {
    if (node instanceof HTMLSlotElement && node.assignedNodes().length) return node.assignedNodes();
    if (node instanceof HTMLDetailsElement && !node.open) return [...node.children].filter(child => tag(child) == 'summary');
    return childNodes(shadow(node) ?? node);
  }

  function within(node, ancestor) {
    while (node && node != ancestor) node = node.assignedSlot ?? (node instanceof ShadowRoot ? node.host : parent(node));
    return !!node;
  }

  // A field that once hid its value still counts after "show password" has changed its type.
  function isPassword(element) {
    state.passwords ??= new WeakSet();
    if (element instanceof HTMLInputElement && (element.type == 'password' || /-password/.test(element.autocomplete))) state.passwords.add(element);
    return state.passwords.has(element);
  }

  const roles = /^(button|link|checkbox|radio|switch|tab|menuitem\w*|option|treeitem|textbox|searchbox|combobox|slider|spinbutton)$/;
  const isBox = element => element instanceof HTMLInputElement && /^(checkbox|radio)$/.test(element.type);
  const isButton = element => element instanceof HTMLInputElement && /^(submit|button|reset|image)$/.test(element.type);
  const isField = element => element instanceof HTMLTextAreaElement || element instanceof HTMLInputElement && !isBox(element) && !isButton(element);
  const isChecked = element => isBox(element) ? element.checked : attribute(element, 'aria-checked') == 'true';

  // kindOf is '' for what cannot be used.
  function kindOf(element) {
    const name = tag(element), role = attribute(element, 'role') ?? '';
    if (name == 'input') return isButton(element) ? 'button' : isPassword(element) ? 'password' : element.type == 'text' ? 'textbox' : element.type;
    if (name == 'select' || name == 'textarea') return name;
    if (roles.test(role)) return role;
    if (name == 'button' || name == 'summary') return 'button';
    if (name == 'a' && attribute(element, 'href') != null) return 'link';
    return element.isContentEditable === true && attribute(element, 'contenteditable') != null ? 'editor' : '';
  }

  function labelOf(element) {
    const by = (attribute(element, 'aria-labelledby') ?? '').split(/\s+/).map(id => id && element.getRootNode().getElementById(id));
    const own = label => [...childNodes(label)].filter(node => !within(element, node)).map(node => node.innerText ?? node.textContent).join(' ');
    return squeeze(by.map(label => label?.textContent).join(' ')) || squeeze(attribute(element, 'aria-label')) ||
      squeeze([...element.labels ?? []].map(own).join(' ')) || isButton(element) && squeeze(element.value || element.alt || element.type) || '';
  }

  function details(element, kind) {
    const parts = [];
    if (kind == 'link' && element instanceof HTMLAnchorElement) {
      parts.push(short(element.origin == location.origin ? element.pathname + element.search + element.hash : element.href, 150));
    } else if (kind == 'password') {
      parts.push(element.value ? 'filled' : 'empty');
    } else if (kind == 'select') {
      const options = [...element.options], list = some => some.slice(0, 40).map(option => quote(option.label, 60)).join(', ');
      parts.push('=', list(options.filter(option => option.selected)) || '""', 'of', list(options));
      if (options.length > 40) parts.push(`and ${options.length - 40} more`);
    } else if (isField(element)) {
      parts.push('=', quote(element.value, 2000));
    }
    if (isBox(element) || attribute(element, 'aria-checked')) parts.push(isChecked(element) ? 'checked' : 'unchecked');
    for (const flag of ['selected', 'expanded', 'pressed']) if (attribute(element, 'aria-' + flag) == 'true') parts.push(flag);
    if (element.required === true) parts.push('required');
    if (Element.prototype.matches.call(element, ':disabled,[aria-disabled=true]')) parts.push('disabled');
    if (Element.prototype.matches.call(element, ':user-invalid')) parts.push('invalid: ' + quote(element.validationMessage));
    return parts;
  }

  // read gives the frame as lines. New references are numbered from lastRef.
  function read(lastRef, room) {
    let text = '', line = '';
    const flush = () => {
      if ((line = line.replace(/ *\|? *$/, '').trimStart()) && !/^(-|#+)$/.test(line)) text += line + '\n';
      line = '';
    };
    const add = words => { line += line.endsWith(' ') ? words.trimStart() : words; };
    const ref = element => {
      if (!state.refs.has(element)) {
        state.refs.set(element, 'e' + ++lastRef);
        state.elements.set('e' + lastRef, new WeakRef(element));
      }
      return state.refs.get(element);
    };
    function control(element, kind, isLeaf) {
      const images = () => [...Element.prototype.querySelectorAll.call(element, 'img[alt]')].map(image => image.alt).join(' ');
      const inner = isLeaf && !isField(element) && kind != 'select' && (squeeze(element.innerText ?? element.textContent) || squeeze(images()));
      const label = labelOf(element) || inner || ['placeholder', 'title', 'name'].map(key => squeeze(attribute(element, key))).find(Boolean);
      add(` [${[ref(element), kind, ...label ? [quote(label)] : [], ...details(element, kind)].join(' ')}] `);
    }
    function walk(node, above) {
      if (text.length + line.length > room) return;
      if (node instanceof Text) {
        if (above.visibility != 'visible') return;
        if (!/^(pre|break)/.test(above.whiteSpace)) return add(node.data.slice(0, room).replace(/\s+/g, ' '));
        line += node.data.slice(0, room);
        return;
      }
      if (!(node instanceof Element) || /^(script|style|noscript|template|head|iframe|title|desc)$/.test(tag(node))) return;
      const style = getComputedStyle(node), name = tag(node);
      // A styled checkbox is often hidden behind its label.
      if (name == 'label' && node.control && isBox(node.control) && !visible(node.control) && visible(node)) return control(node.control, node.control.type);
      if (style.display == 'none') return;
      const breaks = name == 'br' || !/^(inline|contents|table-cell|ruby)/.test(style.display);
      if (breaks && !/^(-|#+) $/.test(line)) flush();
      if (/^h[1-6]$/.test(name)) add('#'.repeat(name[1]) + ' ');
      if (name == 'li' && !line) add('- ');
      let kind = kindOf(node);
      if (!kind && name != 'label' && (attribute(node, 'onclick') != null || style.cursor == 'pointer' && above.cursor != 'pointer')) kind = 'clickable';
      // What has much inside, or other controls, is named first and then read like the rest.
      const isLeaf = kind && (isField(node) || kind == 'select' || kind != 'editor' && !shadow(node) && node.textContent.length <= 200 &&
        !Element.prototype.querySelector.call(node, 'a,button,input,select,textarea,slot,[role]'));
      if (kind && visible(node)) control(node, kind, isLeaf);
      if (name == 'img' && squeeze(node.alt) && visible(node)) add(` (image ${quote(squeeze(node.alt))}) `);
      // A field is named by its label, which need not be said twice.
      const said = name == 'label' && node.control && visible(node.control) && node.textContent.length <= 200 && !node.querySelector('a,button') && !attribute(node.control, 'aria-label');
      if (said && within(node.control, node)) walk(node.control, style);
      if (!isLeaf && !said) for (const child of children(node)) walk(child, style);
      if (style.display == 'table-cell') add(' | ');
      if (breaks) flush();
    }
    if (innerWidth && innerHeight && document.documentElement) walk(document.documentElement, {});
    flush();
    if (text.length > room) text = text.slice(0, room) + '\n(The rest is too long to be read.)\n';
    return {title: short(document.title, 1000), text, lastRef};
  }

  // fields gives what every field holds, whether or not it is shown.
  function fields() {
    const values = [], passwords = [], shown = new Set();
    (function search(root) {
      for (const element of root.querySelectorAll('*')) {
        if (shadow(element)) search(shadow(element));
        if (isPassword(element)) passwords.push(element.value);
        else if (typeof element.value == 'string' && visible(element)) shown.add(element.value);
        if (element instanceof HTMLFormElement) values.push([attribute(element, 'method'), attribute(element, 'action')]);
        else if (element instanceof HTMLSelectElement) values.push([element.name, ...[...element.selectedOptions].map(option => option.value)]);
        else if (isField(element) || isBox(element)) values.push([element.name, element.value, element.checked]);
      }
    })(document);
    // Or typing a value as a password too would hide it from the approver.
    return {values: JSON.stringify(values), passwords: passwords.filter(value => value && value.length <= 1000 && !shown.has(value)).slice(0, 20)};
  }

  const find = ref => state.elements.get(ref)?.deref();
  const has = ref => !!find(ref)?.isConnected;

  function usable(ref) {
    if (Element.prototype.matches.call(find(ref), ':disabled')) throw `${ref} is disabled`;
    return find(ref);
  }

  const reveal = ref => find(ref).scrollIntoView({block: 'center', inline: 'center', behavior: 'instant'});

  // aim returns what to click the middle of: the element, or else its label.
  function aim(ref) {
    const element = usable(ref);
    let cover;
    for (const target of [element, ...element.labels ?? []]) {
      target.scrollIntoView({block: 'center', inline: 'center', behavior: 'instant'});
      const box = [...target.getClientRects()].find(box => box.width && box.height);
      const hit = box && target.getRootNode().elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
      if (within(hit, target) || hit && hit == target.getRootNode().host) return target;
      // What a slot shows belongs to the tree outside.
      if (hit && within(target, hit) && shadow(hit)) return target;
      cover ??= hit;
    }
    throw cover ? `${ref} is covered by a ${tag(cover)} that says ${quote(squeeze(cover.innerText), 100)}; deal with that first` : `${ref} is not visible`;
  }

  function focus(ref) {
    const element = usable(ref);
    reveal(ref);
    element.focus();
    if (element.getRootNode().activeElement != element) throw `${ref} does not take the keyboard`;
  }

  function changed(element) {
    for (const type of ['input', 'change']) element.dispatchEvent(new Event(type, {bubbles: true, composed: type == 'input'}));
  }

  // replace selects what a field holds, and reports whether the text has still to be typed.
  function replace(ref, text) {
    const element = usable(ref);
    if (!isField(element) && !element.isContentEditable || element.type == 'file') throw `${ref} does not take text`;
    if (element.readOnly) throw `${ref} is read-only`;
    focus(ref);
    if (element instanceof HTMLInputElement && /^(date|time|datetime-local|month|week|color|range)$/.test(element.type)) {
      const trial = element.cloneNode();
      trial.value = text;
      if (trial.value != text.toLowerCase() && trial.value != text) throw `${ref} takes a ${element.type} as HTML writes it, such as 2030-12-31, 23:59 or #00ff00`;
      element.value = text;
      changed(element);
      return false;
    }
    if (isField(element)) element.select();
    else getSelection().selectAllChildren(element);
    return true;
  }

  function choose(ref, wanted) {
    const element = usable(ref);
    if (!(element instanceof HTMLSelectElement)) throw `${ref} is not a select; click it, and then the option`;
    if (!element.multiple && wanted.length != 1) throw `${ref} takes one option`;
    const options = [...element.options].filter(option => !option.matches(':disabled'));
    const chosen = wanted.map(text => {
      const option = options.find(option => option.label == text) ?? options.find(option => option.value == text);
      if (!option) throw `${ref} has no option ${quote(text)} that can be chosen`;
      return option;
    });
    element.focus();
    for (const option of element.options) option.selected = chosen.includes(option);
    changed(element);
  }

  // differs reports whether a box has to be clicked to be as wanted.
  function differs(ref, wanted) {
    const element = usable(ref);
    if (!isBox(element) && !attribute(element, 'aria-checked')) throw `${ref} is not a checkbox or a radio button`;
    if (element.type == 'radio' && element.checked && !wanted) throw `${ref} is a radio button; check another instead`;
    return isChecked(element) != wanted;
  }

  return {read, fields, has, reveal, aim, focus, replace, choose, differs}[name](...args);
}

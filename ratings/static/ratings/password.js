// The checkbox that displays a password as plain text.

const reveal = document.getElementById("reveal");
if (reveal) {
  const checkbox = reveal.control;
  const inputs = checkbox.form.querySelectorAll("[type=password]");
  const setVisibility = (isVisible) => {
    checkbox.checked = isVisible;
    for (const input of inputs) {
      Object.assign(input, { type: isVisible ? "text" : "password", spellcheck: false, autocapitalize: "none" });
    }
  };
  checkbox.addEventListener("change", () => setVisibility(checkbox.checked));
  // The browser would otherwise keep the password in its autocomplete history.
  checkbox.form.addEventListener("submit", () => setVisibility(false));
  reveal.hidden = false;
}

// A classic script, so that it runs before the first paint and a dark page never flashes white.
{
  const system = matchMedia("(prefers-color-scheme: dark)");
  // The admin site shares this key, and writes "auto" to it.
  const isDark = () => ({ dark: true, light: false })[localStorage.getItem("theme")] ?? system.matches;
  const apply = () => {
    document.documentElement.dataset.theme = isDark() ? "dark" : "light";
    document.getElementById("theme")?.setAttribute("aria-pressed", isDark());
  };
  apply();
  system.addEventListener("change", apply);
  addEventListener("DOMContentLoaded", () => {
    apply();
    document.getElementById("theme")?.addEventListener("click", () => {
      // Going back to the system's choice means following it again.
      if (isDark() === system.matches) localStorage.setItem("theme", isDark() ? "light" : "dark");
      else localStorage.removeItem("theme");
      apply();
    });
  });
}

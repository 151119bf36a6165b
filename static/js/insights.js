// Insights that could not be loaded give way to the reason: the old ones describe another audience.

const insights = document.getElementById("insights");
const insightsTrouble = document.getElementById("insights-trouble");

for (const failure of ["htmx:sendError", "htmx:timeout", "htmx:responseError"]) {
  document.body.addEventListener(failure, (event) => {
    if (event.target.id !== "insights-request") return;
    event.stopPropagation();
    insights.replaceChildren();
    insightsTrouble.firstChild.textContent = reasonFor(event.detail.xhr);
    insightsTrouble.hidden = false;
  });
}

insights.addEventListener("htmx:afterSwap", () => (insightsTrouble.hidden = true));
insightsTrouble.querySelector("button").addEventListener("click", () => htmx.trigger("#insights-request", "retry"));
insights.addEventListener("arranged", () => htmx.trigger("#insights-request", "retry"));

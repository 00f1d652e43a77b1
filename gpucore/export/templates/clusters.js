const box = document.getElementById("search");
const rows = [...document.querySelectorAll("#clusters tbody tr")];
box?.addEventListener("input", () => {
  const wanted = box.value.trim().toLowerCase();
  let count = 0;
  for (const row of rows) {
    const members = row.querySelector(".members");
    row.hidden = !members.textContent.toLowerCase().includes(wanted);
    members.parentElement.open = wanted !== "" && !row.hidden && count < 5;
    count += !row.hidden;
  }
  const { noun } = document.getElementById("clusters").dataset;
  document.getElementById("found").textContent = wanted && `${count} of ${rows.length} ${noun}s`;
});

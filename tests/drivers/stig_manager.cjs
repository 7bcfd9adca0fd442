// Prints what STIG Manager's own readers make of checklists: node stig_manager.cjs PACKAGE FILE...
const fs = require("node:fs");
const path = require("node:path");

const [folder, ...files] = process.argv.slice(2);
const client = require(path.join(folder, "index.cjs"));
const readers = { ".ckl": client.reviewsFromCkl, ".cklb": client.reviewsFromCklb, ".xml": client.reviewsFromXccdf };
const importOptions = {
  autoStatus: "saved",
  unreviewed: "always",
  unreviewedCommented: "notchecked",
  emptyDetail: "import",
  emptyComment: "import",
};
const read = (file) => readers[path.extname(file)]({ data: fs.readFileSync(file, "utf8"), importOptions });
console.log(JSON.stringify(files.map(read)));

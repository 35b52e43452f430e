// Runs Lectern: `node lectern.js count|findings|records FOLDER...`. A folder holds dictionary.json and SCHEMA.tsv files.
const fs = require("fs");
const { Dictionary, replaceReferences } = require("@overture-stack/lectern-dictionary");
const lectern = require("@overture-stack/lectern-validation");

function readRecords(path) {
  const [header, ...lines] = fs.readFileSync(path, "utf8").split("\n").filter(Boolean);
  const names = header.split("\t");
  return lines.map((line) => {
    const cells = line.split("\t");
    const record = {};
    names.forEach((name, index) => (record[name] = cells[index]));
    return record;
  });
}

// Each finding as [schema, line, field, reason, restrictions]. Validation repeats the errors of parsing.
function findings(folder, dictionary) {
  const data = {};
  for (const schema of dictionary.schemas) {
    const records = readRecords(`${folder}/${schema.name}.tsv`);
    data[schema.name] = records.map((record) => lectern.parseRecordValues(record, schema).data.record);
  }
  return (lectern.validateDictionary(data, dictionary).details ?? []).flatMap(({ schemaName, invalidRecords }) =>
    invalidRecords.flatMap(({ recordIndex, recordErrors }) =>
      recordErrors.map((error) => [
        schemaName,
        recordIndex + 2,
        error.fieldName ?? Object.keys(error.uniqueKey).join(", "),
        error.reason,
        (error.errors ?? []).map((each) => each.restriction.type),
      ]),
    ),
  );
}

// Lectern has no streaming interface: this is its parse and check of one record, without any key index.
function secondsPerRecord(folder, dictionary) {
  const schema = dictionary.schemas.at(-1);
  const records = readRecords(`${folder}/${schema.name}.tsv`);
  const started = performance.now();
  for (const record of records) lectern.validateRecord(lectern.parseRecordValues(record, schema).data.record, schema);
  return (performance.now() - started) / 1000 / records.length;
}

const [mode, ...folders] = process.argv.slice(2);
const run = { findings, records: secondsPerRecord, count: (...given) => findings(...given).length }[mode];
for (const folder of folders) {
  const dictionary = replaceReferences(Dictionary.parse(JSON.parse(fs.readFileSync(`${folder}/dictionary.json`))));
  console.log(JSON.stringify(run(folder, dictionary)));
}

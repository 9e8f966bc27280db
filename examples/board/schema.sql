CREATE TABLE boards (
  id    text PRIMARY KEY DEFAULT automerge_store.new_id(),
  cards jsonb NOT NULL,
  CONSTRAINT cards_are_objects
    CHECK (jsonb_typeof(cards) = 'array' AND NOT cards @? 'strict $[*] ? (@.type() != "object")'),
  CONSTRAINT at_most_three_doing
    CHECK (jsonb_array_length(jsonb_path_query_array(cards, '$[*] ? (@.lane == "Doing")')) <= 3)
);
SELECT automerge_store.attach('boards', mirror => '{cards}');

CREATE ROLE editor ROLE sync;
CREATE ROLE viewer ROLE sync;
GRANT USAGE ON SCHEMA automerge_store TO editor, viewer;
GRANT SELECT, UPDATE ON boards TO editor;
GRANT SELECT ON boards TO viewer;

INSERT INTO boards (cards) VALUES ('[
  {"title": "Open a second window", "lane": "To do"},
  {"title": "Add a card from psql", "lane": "To do"},
  {"title": "Type in this title from both windows", "lane": "Doing"},
  {"title": "Start the board", "lane": "Done"}
]');

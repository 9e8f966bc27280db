// JDBC_URL=jdbc:postgresql://... java -cp postgresql.jar Jdbc.java SAVE CHANGE OUTPUT (see docs/drivers.md)
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Array;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;

class Jdbc {
  public static void main(String[] args) throws Exception {
    String id = "plan";
    byte[] save = Files.readAllBytes(Path.of(args[0]));
    byte[] change = Files.readAllBytes(Path.of(args[1]));

    try (Connection db = DriverManager.getConnection(System.getenv("JDBC_URL"))) {
      PreparedStatement insert =
          db.prepareStatement("INSERT INTO docs VALUES (?, ?::bytea) RETURNING automerge_heads(doc)");
      insert.setString(1, id);
      insert.setBytes(2, save);
      ResultSet inserted = insert.executeQuery();
      inserted.next();
      Array heads = inserted.getArray(1);

      PreparedStatement merge = db.prepareStatement("UPDATE docs SET doc = merge(doc, ?::bytea) WHERE id = ?");
      merge.setBytes(1, change);
      merge.setString(2, id);
      merge.executeUpdate();

      PreparedStatement select = db.prepareStatement(
          "SELECT doc::jsonb, automerge_changes_bytes(doc, ?) FROM docs WHERE doc ?? 'title' AND doc @> ?::jsonb");
      select.setArray(1, heads);
      select.setString(2, "{\"status\": \"open\"}");
      ResultSet row = select.executeQuery();
      row.next();

      System.out.println(row.getString(1));
      Files.write(Path.of(args[2]), row.getBytes(2));
    }
  }
}
